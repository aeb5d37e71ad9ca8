"""Constraints for the search: a term in its place, and the start that a user has typed."""

from collections.abc import Iterable, Iterator
from functools import cache

from nmt_cli.search.processors.constraint import Constraint, Path
from nmt_cli.subwords import Subwords
from nmt_cli.text.words import capitalized, is_unspaced, pattern
from nmt_cli.translation.source.parts import Kept, Prefix
from nmt_cli.translation.target.drafts import Draft

Start = tuple[list[int], Constraint | None]  # The tokens to force, and what must follow them.

_AGREEING = 2  # The tokens before a term that may change their ending, as an article does.
_HEALED = 4  # The last tokens of a typed word, which may be spelled in another way.


class Constrainer:
    def __init__(self, subwords: Subwords) -> None:
        self._subwords = subwords
        self._inflections = cache(self._find_inflections)

    def term(self, draft: Draft, kept: Kept, rivals: range) -> Start:
        """Force a term in place of its `rivals`. What was typed or found before them stays.

        The token after them must come next, or the model would translate the term again.
        """
        subwords, tokens = self._subwords, draft.tokens
        start = draft.words[rivals.start][0] if draft.words[rivals.start :] else len(draft.text)
        earlier = (at[1] for at in draft.found if at and at[1] <= start)
        settled = max([draft.prefix.length, *earlier])
        fixed = draft.first_token(sum(first < settled for first, _ in draft.words))
        first, end = (max(fixed, draft.first_token(word)) for word in (rivals.start, rivals.stop))
        cut = max(fixed, first - _AGREEING)
        before = tuple(map(self._inflections, tokens[cut:first]))
        after = _exactly(tokens[end : end + 1 + (not subwords.all_letters[tokens[end]])])
        text = subwords.decode(tokens[:first])
        is_first = pattern(r"(?:^|[.!?])\W*$").search(text) and not draft.text[:1].islower()
        paths, endings = [], self._endings(subwords.decode(tokens[first:end]))
        for form in map(capitalized, kept.forms) if is_first and not kept.span else kept.forms:
            glued = bool(first and rivals and draft.text[len(text) :][:1] != " ")
            whole, stem = subwords.spellings(form, glued or is_unspaced(form[0]))
            paths.append((*before, *_exactly(stem if is_unspaced(form[-1]) else whole), *after))
            if endings and not kept.span and form.islower() and len(form) > 3:
                paths.append((*before, *_exactly(stem), endings, *after))
        return tokens[:cut], Constraint(tuple(paths))

    def typed(self, prefix: Prefix) -> Start:
        """Force a typed prefix. Its last word may be unfinished: `Hau` may become `Haus`."""
        subwords, text = self._subwords, prefix.text.rstrip(" ")
        ids = list(subwords.encode_text(text, "target"))
        if not ids:  # The subwords have normalised it to nothing.
            return [], None
        if text != prefix.text:
            next_word = subwords.word_starts | {subwords.eos}
            return ids[:-1], Constraint(((*_exactly(ids[-1:]), next_word),))
        if any(end == len(text) for _, (_, end) in prefix.spans):  # A stand-in is whole too.
            return ids[:-1], Constraint((_exactly(ids[-1:]),))
        whole_words = subwords.encode_text(text.rpartition(" ")[0], "target")
        cut = min(max(len(whole_words), len(ids) - _HEALED), len(ids) - 1)
        paths = list[Path]()
        for at in range(cut, len(ids)):
            if longer := frozenset(self._completions(ids[max(0, at - 1) : at], ids[at:])):
                paths.append((*_exactly(ids[cut:at]), longer))
        return ids[:cut], Constraint((*paths, _exactly(ids[cut:])))

    def _completions(self, before: list[int], rest: list[int]) -> Iterator[int]:
        """Yield the tokens that spell `rest`, and perhaps more."""
        subwords = self._subwords
        goal = subwords.decode(before + rest)
        letters = "".join(subwords.all_letters[token] for token in rest)
        banned = {*subwords.banned, *subwords.masked, subwords.unk, subwords.eos}
        for token, each in enumerate(subwords.all_letters):
            is_longer = letters and each.startswith(letters) and token not in banned
            if is_longer and subwords.decode([*before, token]).startswith(goal):
                yield token

    def _find_inflections(self, token: int) -> frozenset[int]:
        """Find the tokens that differ from `token` in its last two letters at most."""
        subwords, letters = self._subwords, self._subwords.all_letters[token]
        if not letters.isalpha():
            return frozenset([token])
        stem, piece = letters[: max(1, len(letters) - 2)], subwords.pieces[token]
        marks = piece.replace(letters, "")
        return frozenset(
            other
            for other, each in enumerate(subwords.all_letters)
            if each.startswith(stem)
            and len(each) <= len(stem) + 3
            and each.isalpha()
            and subwords.pieces[other].replace(each, "") == marks
        )

    def _endings(self, word: str) -> frozenset[int]:
        """A term may take the ending of the word that it replaces."""
        ends, subwords = {word[-1:], word[-2:]} if word.isalpha() else (), self._subwords
        spelled = enumerate(subwords.all_letters)
        return frozenset(t for t, each in spelled if each in ends and subwords.is_ending(t))


def _exactly(tokens: Iterable[int]) -> Path:
    return tuple(frozenset([token]) for token in tokens)
