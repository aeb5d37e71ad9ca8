import shlex
from pathlib import Path
from typing import Any

import click

from nmt_cli.cli import options, streams, translating
from nmt_cli.cli.views.display import Display
from nmt_cli.errors import LineError, NmtError
from nmt_cli.text.languages import Languages, are_reversed, direction_of, likeness
from nmt_cli.text.lines import name_of, suffix_of


@click.command()
@click.argument("text", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="CORPUS.tsv", help="The pairs."
)
@options.models
@options.langs_option(help="The direction to train: TEXT is in TGT. [default: the model's reverse]")
@options.shard
@click.option("--force", is_flag=True, help="Start again, and replace the output.")
@translating.search
@options.encoding
@translating.hardware
def backtranslate(
    text: Path,
    output: Path,
    langs: Languages | None,
    shard: tuple[int, int],
    force: bool,
    encoding: str,
    **given: Any,
) -> None:
    """Translate target-language TEXT backwards, into pairs for nmt preprocess --synthetic.

    Each line of the output has a synthetic source, a tab, and a line of TEXT.
    If it is stopped, the same command again resumes.
    """
    from nmt_cli.corpus.prefixes import language_of
    from nmt_cli.corpus.reading.monolingual import count_lines, read_lines
    from nmt_cli.store.checkpoint import weights_checksum
    from nmt_cli.subwords.directions import NoDirectionError
    from nmt_cli.translation import backtranslation

    if suffix_of(output) != ".tsv":
        raise NmtError(f"The pairs are written with tabs, so name the output .tsv, not {output}.")
    streams.check_output(output, [text])
    keywords = translating.take_search(given)
    given["model"] = [options.locate_model(model) for model in given["model"]]
    wanted = langs and langs.reverse()
    try:
        translator = options.load_translator(langs=wanted, **given)
    except NoDirectionError as error:
        raise NmtError(f"Pairs for {langs} need a model of {wanted}. {error}") from error
    backwards = translator.direction().languages
    langs = langs or backwards.reverse()
    if (named := direction_of(output)) and are_reversed(named, langs):
        raise NmtError(f"The pairs are for {langs}, and the name {output} says {named}. Rename it.")
    settings = {key: value for key, value in keywords.items() if key != "batch_size"}
    checksums = [weights_checksum(model) for model in given["model"]]
    settings |= {"langs": backwards, "shard": shard, "models": checksums}
    total = count_lines(text)

    def translate(block: list[tuple[int, str]]) -> list[str]:
        numbers, lines = zip(*block, strict=True)

        def advance(share: float) -> None:
            done = numbers[0] - 1 + int(share * (numbers[-1] - numbers[0] + 1))
            display.progress("Translating", done, total, "lines")

        try:
            results = translator.translate(
                lines, line_numbers=numbers, on_progress=advance, **keywords
            )
        except LineError as error:
            where = f"{name_of(text)}, line {numbers[error.index]}"
            raise NmtError(f"{where}: {error.cause}") from error
        return [result.text for result in results]

    with Display() as display:
        code = language_of(text)
        if code and likeness(code, langs.source) > likeness(code, langs.target):
            display.warn(
                f"{text} is named as {code}, but the model reads it as {langs.target}. For text in "
                f"{code}, back-translation needs a model of {langs}."
            )
        lines = backtranslation.shard_of(read_lines(text, encoding, "target"), *shard)
        try:
            pairs = backtranslation.backtranslate(
                lines, translate, output, settings, force, display
            )
        except KeyboardInterrupt:
            display.say("Interrupted. To resume, run the same command again, without --force.")
            raise
    following = shlex.join(["nmt", "preprocess", "CORPUS", "--synthetic", str(output)])
    display.note(f"{output} has {pairs:,} pairs for {langs}. Next: {following}")
