"""Whether a corpus suits the vocabulary of an imported model."""

from collections.abc import Iterator

from nmt_cli.corpus.reading.base import NumberedPair
from nmt_cli.errors import NmtError
from nmt_cli.reporting import Reporter
from nmt_cli.store.data_folder import SIDES, Pair
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.marian import check_codes

_UNKNOWN_SHARE = 0.01


def with_checked_codes(
    pairs: Iterator[NumberedPair], name: str, subwords: Subwords | None, reporter: Reporter
) -> Iterator[NumberedPair]:
    if not (subwords and subwords.language_codes):
        yield from pairs
        return
    uncoded = []
    for line, source, target in pairs:
        try:
            code, text = subwords.split_code(source)
        except NmtError as error:
            raise NmtError(f"{name}, line {line}: {error}") from error
        if text and not code:
            uncoded = [text]
        yield line, source, target
    check_codes(subwords.language_codes, uncoded, name, reporter)


def check_coverage(subwords: Subwords, pairs: list[Pair], reporter: Reporter) -> None:
    for column, pieces in enumerate((subwords.source_pieces, subwords.pieces)):
        side = SIDES[column]
        found = [pieces[i] for pair in pairs for i in subwords.encode(pair[column], side)]
        if (share := found.count(subwords.pieces[subwords.unk]) / len(found)) > _UNKNOWN_SHARE:
            reporter.warn(
                f"{share:.0%} of the {side}'s tokens are unknown to the model's vocabulary, and "
                "it cannot learn them. Is it a model of these languages, in this direction?"
            )
