"""Turn a Hugging Face model into a model folder."""

from dataclasses import replace
from pathlib import Path

from nmt_cli.errors import NmtError
from nmt_cli.exchange import m2m_100, marian, t5
from nmt_cli.exchange.family import Config, Family
from nmt_cli.exchange.repository import CONFIG, Repository, is_non_commercial
from nmt_cli.exchange.tensors import ConvertedWeights, PublishedTensors
from nmt_cli.reporting import Reporter
from nmt_cli.store import checkpoint, writer
from nmt_cli.store.checkpoint import Checkpoint, ModelConfig
from nmt_cli.store.training_record import TrainingRecord
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Directions
from nmt_cli.text.languages import UNNAMED, Languages

# The keys are the values of `model_type` in a config.json of transformers.
FAMILIES: dict[str, Family] = {"marian": marian, "m2m_100": m2m_100, "t5": t5, "mt5": t5}
_LONGEST_SOURCE = 512  # All three families were trained on at most this many tokens.


def import_model(
    source: str, folder: Path, languages: Languages | None, reporter: Reporter
) -> None:
    """`languages` name the model's pair or, if it has several, choose its default direction."""
    repository = Repository(source, reporter)
    config = repository.json(CONFIG)
    with repository.reading(CONFIG):
        family = _family(repository, config)
        config = {**family.DEFAULTS, **config}
        family.check_config(repository, config)
        licence = repository.licence()
        reporter.note(f"Importing {repository.name}. {_describe_licence(licence)}")
        subwords = family.read_subwords(repository, config)
        languages = _set_direction(repository, config, subwords, languages)
        tensors = PublishedTensors(repository)
        shape = family.read_architecture(config, tensors)
        longest = _longest_source(repository, config)
    weights = ConvertedWeights(tensors, shape, family.their_names, reporter)
    origin = TrainingRecord(imported_from=repository.name, licence=licence)
    ours = ModelConfig(shape, languages, subwords.describe(), longest, origin)
    with writer.new_folder(folder) as aside:
        checkpoint.save(aside, Checkpoint(ours, weights, subwords), {})


def _family(repository: Repository, config: Config) -> Family:
    source, kind = repository.source, config.get("model_type")
    if "format_version" in config:
        raise NmtError(f"{source} is an nmt model already, and needs no import.")
    if kind in FAMILIES:
        return FAMILIES[kind]
    classes = ", ".join(config.get("architectures") or [])
    raise NmtError(
        f"{source} is a model of type {kind or 'unknown'}{classes and f' ({classes})'}. nmt "
        "imports Marian (OPUS-MT), M2M-100 (NLLB-200) and T5 (Flan-T5, mT5, MADLAD-400)."
    )


def _describe_licence(licence: str | None) -> str:
    if not licence:
        return "It names no licence."
    restriction = ", for non-commercial use only" if is_non_commercial(licence) else ""
    return f"Its licence is {licence}{restriction}."


def _set_direction(
    repository: Repository, config: Config, subwords: Subwords, wanted: Languages | None
) -> Languages:
    """Give `subwords` their default direction, and return the languages to record."""
    if stored := config.get("nmt", {}).get("directions"):  # nmt export stores them.
        subwords.directions = Directions.from_json(stored)
    directions = subwords.directions
    if wanted and directions.groups:
        # With Marian's codes, a name for the whole group of targets is allowed too: en-ROMANCE.
        default = directions.find(wanted) if subwords.language_codes else directions.pick(wanted)
        subwords.directions = replace(directions, default=default)
    named = [repository.tokenizer_config.get(f"{side}_lang") for side in ("source", "target")]
    return wanted or (Languages(*map(str, named)) if all(named) else UNNAMED)


def _longest_source(repository: Repository, config: Config) -> int:
    limits = [config.get("max_position_embeddings"), _LONGEST_SOURCE]
    limits += [repository.tokenizer_config.get("model_max_length")]
    return int(config.get("nmt", {}).get("max_source_length", min(filter(None, limits)) - 1))
