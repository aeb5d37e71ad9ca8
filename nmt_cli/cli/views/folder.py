"""What a model or data folder holds, as lines of text."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_cli.cli.views.display import clock
from nmt_cli.cli.views.training import describe_model, sparkline, thin
from nmt_cli.reporting import Record

if TYPE_CHECKING:
    from nmt_cli.store.data_folder import DataInfo


def _row(label: str, value: object) -> str:
    return f"{label:<12}{value}"


def _vocabulary(subwords: Record) -> str:
    return _row("Vocabulary", f"{subwords['size']:,} {subwords['kind']} entries")


def describe_data(data: "DataInfo") -> Iterator[str]:
    pairs, tokens = data.pairs, data.tokens
    yield _row("Languages", data.languages)
    yield _vocabulary(data.subwords)
    yield _row(
        "Pairs",
        f"{pairs['train']:,} training, {pairs['valid']:,} validation, {pairs['test']:,} test",
    )
    yield _row("Tokens", f"{tokens['source']:,} source, {tokens['target']:,} target")


def describe_dropped(data: "DataInfo") -> str:
    from nmt_cli.cli.views.corpus import count_dropped
    from nmt_cli.corpus.status import PairStatus

    return _row("Dropped", count_dropped({f: data.dropped.get(f.key, 0) for f in PairStatus if f}))


def describe_folder(model: Path) -> Iterator[str]:
    return describe_facts(model_facts(model))


def model_facts(path: Path) -> Record:
    from nmt_cli.store import checkpoint
    from nmt_cli.store.metrics_log import read_metrics
    from nmt_cli.store.run_folder import RunFolder

    loaded = checkpoint.load(path)
    return vars(loaded.config) | {
        "architecture": asdict(loaded.config.architecture),
        "parameters": sum(array.size for array in loaded.weights.values()),
        "weights": checkpoint.load_facts(path / checkpoint.WEIGHTS),
        "language_codes": loaded.subwords.language_codes,
        "shortlist": (path / checkpoint.SHORTLIST).exists(),
        "checkpoints": list(RunFolder(path).checkpoints()),
        "validations": [record for record in read_metrics(path) if "valid_bleu" in record],
    }


def describe_facts(facts: Record) -> Iterator[str]:
    yield _row("Languages", facts["languages"])
    if facts["language_codes"]:
        yield _row("Codes", " ".join(facts["language_codes"]))
    yield _vocabulary(facts["subwords"])
    layers = "{encoder_layers}+{decoder_layers} layers".format(**facts["architecture"])
    sizes = "width {width}, feed-forward {feed_forward}, {heads} heads"
    yield _row("Shape", f"{layers}, {sizes.format(**facts['architecture'])}")
    yield _row("Parameters", f"{facts['parameters']:,}")
    if facts["shortlist"]:
        yield _row("Shortlist", "yes")
    if source := facts["training"].get("imported_from"):
        yield _row("Imported", source)
    if recipe := facts["training"].get("recipe"):
        how = "{optimizer}, {batch_tokens:,} tokens an update, dropout {dropout}".format(**recipe)
        yield _row("Training", f"preset {facts['training']['preset']}, {how}")
    if facts["weights"]:
        yield _row("Weights", describe_model(facts["weights"]))
    if facts["checkpoints"]:
        yield _row("Checkpoints", "steps " + ", ".join(map(str, facts["checkpoints"])))
    if curve := facts["validations"]:
        yield _row("Valid BLEU", sparkline([record["valid_bleu"] for record in curve]))
        yield f"\n{'step':>10}{'time':>18}{'loss':>8}{'BLEU':>8}"
        for record in thin(curve, 20):
            when = f"{record['step']:>10,}{clock(record['seconds']):>18}"
            scores = f"{record['valid_loss']:>8.3f}{record['valid_bleu']:>8.2f}"
            yield when + scores + ("  average" if "averaged" in record else "")
