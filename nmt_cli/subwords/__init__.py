"""Text to token ids and back: one interface, two kinds to learn, and two to import.

Each kind imports its library when it is used, since every command starts by importing this.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nmt_cli.errors import option
from nmt_cli.reporting import Reporter
from nmt_cli.subwords.base import Lossless, checksum
from nmt_cli.subwords.base import Subwords as Subwords
from nmt_cli.subwords.base import SubwordsRecord as SubwordsRecord
from nmt_cli.subwords.bpe import Bpe
from nmt_cli.subwords.directions import Directions
from nmt_cli.subwords.marian import Marian
from nmt_cli.subwords.published import Published
from nmt_cli.subwords.wordpiece import Wordpiece

KINDS: dict[str, type[Lossless]] = {Bpe.kind: Bpe, Wordpiece.kind: Wordpiece}
_STORED: dict[str, type[Subwords]] = {**KINDS, Marian.kind: Marian, Published.kind: Published}
FILE_NAMES = tuple(name for kind in _STORED.values() for name in kind.file_names)
MIN_SIZE = 300  # Control tokens and the 256 bytes take 260.


def file_names(kind: str) -> tuple[str, ...]:
    """Return the files of a stored kind, or none for a kind that is unknown."""
    return _STORED[kind].file_names if kind in _STORED else ()


def suitable_size(text_bytes: int) -> int:
    """Return a size whose tokens occur often enough to be learned: 5,000 for 4 MB of text."""
    return max(600, int(round(text_bytes ** (2 / 3) / 5, -2)))


def learn_subwords(
    kind: str,
    counts: Mapping[str, int],
    size: int | None,
    reporter: Reporter,
    tags: Sequence[str] = (),
) -> Subwords:
    """`size` counts the `tags` too."""
    learner = KINDS[kind]
    text_bytes = sum((len(word.encode()) + 1) * count for word, count in counts.items())
    goal = max(size, MIN_SIZE) if size else min(learner.default_size, suitable_size(text_bytes))

    def on_progress(done: int) -> None:
        reporter.progress("Learning subwords", done, goal, "tokens")

    on_progress(0)
    subwords = learner.learn(counts, max(goal - len(tags), MIN_SIZE), on_progress)
    subwords = subwords.with_tags(tags) if tags else subwords
    if size is None and len(subwords) < learner.default_size:
        reporter.note(
            f"The corpus is small for {learner.default_size:,} vocabulary tokens: "
            f"using {len(subwords):,}. {option('vocab_size')} sets another size."
        )
    elif size is not None and len(subwords) != size:
        cause = "spelling any text takes" if len(subwords) > size else "the corpus fills only"
        reporter.warn(f"{option('vocab_size')} is {size:,}, but {cause} {len(subwords):,} tokens.")
    return subwords


def load_subwords(folder: Path, description: SubwordsRecord) -> Subwords:
    """Load the files that `Subwords.describe` recorded. A truncated one would still parse."""
    kind = _STORED[description["kind"]]
    files = {name: (folder / name).read_bytes() for name in kind.file_names}
    if checksum(files) != description["checksum"]:
        raise ValueError(f"{' or '.join(kind.file_names)} has changed since it was written")
    subwords = kind(files)
    if "directions" in description:
        subwords.directions = Directions.from_json(description["directions"])
    return subwords
