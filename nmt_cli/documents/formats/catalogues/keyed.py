"""A catalogue as a tree of members, into which an earlier translation's own parts are merged.

A translation is written over its source's text. The record has a digest of each of the source's
parts outside the units, such as a comment or a start tag. So a part of the earlier translation
that the source neither has nor had is a person's, and is kept.

In the merge, `ours` is a member of the source, and `theirs` is one of the earlier translation.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

from nmt_cli.documents.formats import plurals
from nmt_cli.documents.segments import Source
from nmt_cli.documents.text import Text, Xml
from nmt_cli.documents.units import END_OF_PART, Document, LostEditError, Unit, part_digest
from nmt_cli.text.words import Edit

_SPACES = " \t\n"


class Comment(NamedTuple):
    """The key of a comment, or of any other text between two members."""

    before: Hashable  # This is the next member's key, or None if there is no next one.
    text: str = ""  # It is empty for text that is no comment, which is matched by its place.


@dataclass(eq=False, slots=True)
class Member:
    """A range of a file: `space`, `opening`, a unit's text or its children, and then `closing`.

    A member that is not translated, such as a comment, has all its text in `opening`.
    """

    key: Hashable  # It names the member among its siblings, in a source and in its translations.
    start: int
    end: int  # A member that the file lacks, such as a new plural form, ends where it starts.
    opening: str
    closing: str = ""
    unit: Unit | None = None
    children: list["Member"] = field(default_factory=list)
    space: str = ""
    is_omitted: bool = False  # A translation leaves it out.
    is_indivisible: bool = False  # None of its children can be kept without the others.

    @property
    def is_new(self) -> bool:
        return self.start == self.end


class Catalogue(Document):
    """A format reads its file into members, and gives their root to `_set_root`."""

    is_catalogue = True
    is_line_based: ClassVar[bool] = False  # A member must start on a line of its own.
    comment: ClassVar[re.Pattern[str]] = re.compile("(?!)")  # A format's has one group: a comment.

    def __init__(self, source: Source, file: Text | Xml) -> None:
        self.file, self._languages = file, source.languages
        self._known_parts = source.known_parts
        self._earlier: Self | None = None
        self._added = set[Unit]()

    @property
    def encoding(self) -> str:
        return self.file.encoding

    @property
    def has_own_parts(self) -> bool:
        return any(map(self._is_persons, self._parts()))

    def follow(self, earlier: Self, added: Sequence[Unit], gone: Sequence[Unit]) -> None:
        self._known_parts = earlier._known_parts.union(map(part_digest, self._parts()))
        self._earlier, self._added = earlier, set(added)

    def write(self, texts: Sequence[str], gaps: Sequence[str]) -> bytes:
        theirs = self._earlier._root if self._earlier else None
        return self.file.write(list(self._edits(self._root, theirs, iter(texts))))

    def _set_root(self, root: Member) -> None:
        self._root, self.units = root, []
        gaps: list[list[str]] = [[]]

        def visit(member: Member) -> None:
            gaps[-1].append(member.opening)
            if member.unit:
                self.units.append(member.unit)
                gaps.append([])
            for child in member.children:
                if not child.is_omitted:
                    visit(child)
            gaps[-1].append(member.closing)

        visit(root)
        self.gaps = ["".join(p + END_OF_PART for p in parts if p.strip()) for parts in gaps]

    def _parts(self) -> list[str]:
        return "".join(self.gaps).split(END_OF_PART)

    def _with_comments(self, members: Iterable[Member], start: int, end: int) -> list[Member]:
        """Give each member the white space before it, and make members of any other text there.

        The result covers the range from `start` to `end`, except for white space at its end.
        """
        children = list[Member]()
        for member in [*members, None]:
            between, space = self.file.cut(start, member.start if member else end), ""
            for index, text in enumerate(self.comment.split(between)):
                if words := text.strip(_SPACES):
                    space += text[: text.index(words)]
                    key = Comment(member.key if member else None, words if index % 2 else "")
                    stop = start + self.file.length(space + words)
                    children.append(Member(key, start, stop, words, space=space))
                    start, space = stop, ""
                space += text[len(text.rstrip(_SPACES)) :]
            if member:
                member.start, member.space = start, space
                children.append(member)
                start = member.end
        return children

    def _with_plural_forms(
        self,
        children: list[Member],
        texts: Mapping[str, str],
        make_unit: Callable[[str, plurals.Form], Unit],
        make_opening: Callable[[str], str],
        always: Collection[str] = (),
    ) -> list[Member]:
        """Give a plural the target language's forms, each with its unit.

        `texts` has the file's forms by category, and these are the keys of their `children`. A
        form that the language does not use is omitted, unless it is in `always`.
        """
        forms = plurals.forms(self._languages, texts) if "other" in texts else {}
        lacking = {name: form for name, form in forms.items() if name not in texts}
        result = list[Member]()
        for child in children:
            while child.key == "other" and lacking:
                name = next(iter(lacking))
                unit, opening = make_unit(name, lacking.pop(name)), make_opening(name)
                result.append(replace(child, key=name, end=child.start, opening=opening, unit=unit))
            if isinstance(child.key, str) and child.key in texts:
                if child.key in forms or child.key in always or not forms:
                    own = plurals.Form(child.key, None)
                    child.unit = make_unit(child.key, forms.get(child.key, own))
                else:
                    child.is_omitted = True
            result.append(child)
        return result

    def _merged_opening(self, ours: Member, theirs: Member) -> str:
        """Return a member's opening, which a person has changed in the earlier translation."""
        return theirs.opening

    def _is_persons(self, part: str) -> bool:
        return bool(part.strip()) and part_digest(part) not in self._known_parts

    def _edits(self, ours: Member, theirs: Member | None, texts: Iterator[str]) -> Iterator[Edit]:
        """Yield the edits that give a member the next of `texts`, and a person's changes to it."""
        if theirs and theirs.is_omitted:  # Its text is in no unit, so it stays as it is.
            list(self._edits(ours, None, texts))  # This skips our units' texts.
            yield ours.start, ours.end, ours.space + self._earlier_text(theirs)
            return
        if theirs and bool(theirs.unit) != bool(ours.unit):
            if self._kept_text(theirs):
                raise LostEditError(f"its {ours.key} is of another kind than the source's")
            theirs = None
        opening, closing = ours.opening, ours.closing
        if theirs and self._is_persons(theirs.opening):
            opening = self._merged_opening(ours, theirs)
        if theirs and self._is_persons(theirs.closing):
            closing = theirs.closing
        inner = list(self._edits_inside(ours, theirs, texts))
        if ours.children:
            first, last = ours.children[0].start, ours.children[-1].end
            ends = (ours.start, first, ours.space + opening), (last, ours.end, closing)
            for start, end, new in ends:
                if new != self.file.cut(start, end):
                    inner.append((start, end, new))
            yield from inner
            return
        text = next(texts) if ours.unit else "".join(new for _, _, new in inner)
        old = ours.opening, ours.unit.text if ours.unit else "", ours.closing
        if (opening, text, closing) != old:
            yield ours.start, ours.end, ours.space + opening + text + closing

    def _edits_inside(
        self, ours: Member, theirs: Member | None, texts: Iterator[str]
    ) -> Iterator[Edit]:
        if not (ours.children or (theirs and theirs.children)):
            return
        own, earlier = _by_key(ours.children), _by_key(theirs.children if theirs else [])
        earlier = {key: member for key, member in earlier.items() if not member.is_new}
        left_out = self._replaced_comments(own, earlier)
        left_out.update(key for key, member in own.items() if member.is_omitted)
        before, after = self._additions(own.keys() - left_out, earlier)
        start = ours.children[0].start if ours.children else ours.start
        yield from self._insertion(start, after.get(None, []))
        for key, member in own.items():
            yield from self._insertion(member.start, before.get(key, []))
            if key in left_out:
                yield member.start, member.end, ""
            else:
                yield from self._edits(member, earlier.get(key), texts)
            yield from self._insertion(member.end, after.get(key, []))

    def _additions(
        self, shared: Collection[Hashable], earlier: Mapping[Hashable, Member]
    ) -> tuple[dict[Hashable, list[str]], dict[Hashable, list[str]]]:
        """Return a person's additions that go before and after each of our members, by its key.

        A comment on its own line stays before the next member. All else stays after the last one.
        """
        before, after = dict[Hashable, list[str]](), dict[Hashable, list[str]]()
        previous, comments = None, list[str]()
        for index, (key, member) in enumerate(earlier.items()):
            if key in shared:
                before[key], previous, comments = comments, key, []
                continue
            text = self._kept_text(member)
            texts = [member.space + text] if text else []
            if isinstance(member.key, Comment) and (comments or "\n" in member.space or not index):
                comments += texts
            else:
                after.setdefault(previous, []).extend(comments + texts)
                comments = []
        after.setdefault(previous, []).extend(comments)
        return before, after

    def _replaced_comments(
        self, own: Mapping[Hashable, Member], earlier: Mapping[Hashable, Member]
    ) -> set[Hashable]:
        """Return the keys of the source's comments in whose place a person has written others."""
        if not self._earlier:
            return set()
        theirs = [member.key for member in earlier.values() if isinstance(member.key, Comment)]
        places = {comment.before for comment in theirs if self._is_persons(comment.text)}
        texts, recorded = {comment.text for comment in theirs}, self._earlier._known_parts
        return {
            key
            for key, member in own.items()
            if isinstance(member.key, Comment)
            and member.key.before in places
            and member.key.text
            and member.key.text not in texts
            and (not recorded or part_digest(member.key.text) in recorded)
        }

    def _insertion(self, at: int, texts: list[str]) -> Iterator[Edit]:
        if self.is_line_based and at:
            texts = [text if text.lstrip(" \t").startswith("\n") else f"\n{text}" for text in texts]
        elif self.is_line_based:  # No line break precedes the file's first member.
            texts = [text.lstrip("\n") + "\n" for text in texts]
        if texts:
            yield at, at, "".join(texts)

    def _kept_text(self, theirs: Member) -> str:
        """Return what is kept of a member that only the earlier translation has."""
        if theirs.is_new:
            return ""
        if theirs.children:
            kept = [c.space + text for c in theirs.children if (text := self._kept_text(c))]
            if kept and not theirs.is_indivisible:
                return theirs.opening + "".join(kept) + theirs.closing
            is_kept = bool(kept)
        elif theirs.unit:
            is_kept = theirs.unit in self._added or self._is_persons(theirs.closing)
        else:
            is_kept = theirs.is_omitted or self._is_persons(theirs.opening)
        return self._earlier_text(theirs) if is_kept else ""

    def _earlier_text(self, theirs: Member) -> str:
        assert self._earlier
        return self._earlier.file.cut(theirs.start + len(theirs.space), theirs.end)


def _by_key(members: list[Member]) -> dict[Hashable, Member]:
    """Index members by their key and its occurrence, as several may share a key."""
    seen, found = Counter[Hashable](), dict[Hashable, Member]()
    for member in members:
        found[member.key, seen[member.key]] = member
        seen[member.key] += 1
    return found
