"""What a model or data folder holds, as lines of text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from nmt_cli.cli.views.display import clock
from nmt_cli.errors import option
from nmt_cli.reporting import ValidationResult, WeightsInfo
from nmt_cli.text.languages import UNNAMED

if TYPE_CHECKING:
    from nmt_cli.store.data_folder import DataInfo
    from nmt_cli.subwords import SubwordsRecord
    from nmt_cli.training.run.model_info import ModelInfo

_BLOCKS = "▁▂▃▄▅▆▇█"

Item = TypeVar("Item")


def thin(items: Sequence[Item], most: int) -> list[Item]:
    """Pick at most `most` evenly spaced items, including the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]


def sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values) or 1
    return "".join(_BLOCKS[round((value - low) / span * 7)] for value in thin(values, 40))


def describe_model(info: WeightsInfo) -> str:
    """Say which weights these are, and how they validated."""
    name = f"step {info.step:,}"
    if info.averaged:
        name = f"the average of {len(info.averaged)} checkpoints up to {name}"
    elif info.step == 0:
        name += ", as given"
    if not isinstance(info, ValidationResult):
        return f"{name}, not validated"
    chrf = "" if info.valid_chrf is None else f", {chrf_name(info)} {info.valid_chrf:.2f}"
    return f"{name}, validation BLEU {info.valid_bleu:.2f}, loss {info.valid_loss:.3f}{chrf}"


def chrf_name(info: ValidationResult) -> str:
    return "chrF++" if info.metric == "chrf++" else "chrF"


def describe_directions(info: WeightsInfo | None) -> Iterator[str]:
    if isinstance(info, ValidationResult) and info.directions:
        width = max(map(len, info.directions))
        for direction, scores in info.directions.items():
            figures = f"BLEU {scores.bleu:5.2f}, loss {scores.loss:.3f}"
            yield f"  {direction:<{width}}  {figures}, {chrf_name(info)} {scores.chrf:5.2f}"


def _row(label: str, value: object) -> str:
    return f"{label:<12}{value}"


def _vocabulary(subwords: "SubwordsRecord") -> str:
    return _row("Vocabulary", f"{subwords['size']:,} {subwords['kind']} tokens")


def describe_data(data: "DataInfo") -> Iterator[str]:
    pairs, tokens = data.pairs, data.tokens
    yield _row("Languages", ", ".join(map(str, data.directions)))
    yield _vocabulary(data.subwords)
    yield _row(
        "Pairs",
        f"{pairs['train']:,} training, {pairs['valid']:,} validation, {pairs['test']:,} test",
    )
    if len(sections := data.sections["train"]) > 1:
        for each in sections:
            kind = "synthetic" if each.synthetic else "training"
            yield _row("", f"{each.languages}: {each.pairs:,} {kind}")
    yield _row("Tokens", f"{tokens['source']:,} source, {tokens['target']:,} target")


def describe_dropped(data: "DataInfo") -> str:
    from nmt_cli.cli.views.corpus import count_dropped
    from nmt_cli.corpus.status import PairStatus

    return _row("Dropped", count_dropped({f: data.dropped.get(f.key, 0) for f in PairStatus if f}))


def describe_model_info(info: "ModelInfo") -> Iterator[str]:
    config, shape = info.config, info.config.architecture
    if config.languages != UNNAMED or not info.directions.groups:
        yield _row("Languages", config.languages)
    for index, line in enumerate(info.directions.describe()):
        yield _row("" if index else "Directions", line)
    if info.language_codes:
        yield _row("Codes", " ".join(info.language_codes))
    yield _vocabulary(config.subwords)
    layers = f"{shape.encoder_layers}+{shape.decoder_layers} layers"
    sizes = f"width {shape.width}, feed-forward {shape.feed_forward}, {shape.heads} heads"
    yield _row("Shape", f"{layers}, {sizes}")
    yield _row("Parameters", f"{info.parameters:,}")
    for index, (direction, fitted) in enumerate(config.penalties.items()):
        flags = " ".join(option(name, value) for name, value in vars(fitted).items())
        yield _row("" if index else "Search", f"{direction}: {flags}")
    if source := config.training.imported_from:
        yield _row("Imported", source)
    if licence := config.training.licence:
        yield _row("Licence", licence)
    if plan := config.training.plan:
        recipe = plan.recipe
        batch = f"{recipe.batch_tokens:,} tokens an update"
        how = f"{recipe.optimizer}, {batch}, dropout {recipe.dropout}"
        yield _row("Training", f"preset {plan.preset}, {how}")
    if info.weights:
        yield _row("Weights", describe_model(info.weights))
        yield from (_row("", line.lstrip()) for line in describe_directions(info.weights))
    if info.checkpoints:
        yield _row("Checkpoints", "steps " + ", ".join(map(str, info.checkpoints)))
    if info.validations:
        yield _row("Valid BLEU", sparkline([row.valid_bleu for row in info.validations]))
        chrf = chrf_name(info.validations[-1])
        yield f"\n{'step':>10}{'time':>18}{'loss':>8}{'BLEU':>8}{chrf:>8}"
        for row in thin(info.validations, 20):
            when = f"{row.step:>10,}{clock(row.seconds):>18}"
            scores = f"{row.valid_loss:>8.3f}{row.valid_bleu:>8.2f}"
            scores += "" if row.valid_chrf is None else f"{row.valid_chrf:>8.2f}"
            yield when + scores + ("  average" if row.averaged else "")
