"""Searching the parts of lines, and asking for their attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

import numpy as np

from nmt_cli.errors import NotNumbersError
from nmt_cli.search.options import SearchOptions
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.request import Finished, Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Direction
from nmt_cli.translation.source.parts import NO_PREFIX, Line, Part, Prefix
from nmt_cli.translation.target.alignment import token_weights
from nmt_cli.translation.target.drafts import Draft

_ATTENDED_AT_ONCE = 512  # Each holds all its layers' attention for a moment.


@dataclass(eq=False)
class Search:
    """One try at a part."""

    line: Line
    part: Part
    request: Request
    prefix: Prefix = NO_PREFIX
    drafts: list[Draft] = field(default_factory=list)  # Best first.


@dataclass
class Searcher:
    subwords: Subwords
    direction: Direction
    options: SearchOptions
    whole: Scheduler  # It scores every entry.
    listed: Scheduler  # The same, or one with a shortlist.
    traced: bool = False
    cancel: Event | None = None

    def __post_init__(self) -> None:
        # A language tag that starts every target.
        self.given = self.subwords.ids_of(self.direction.target_prefix, "target")

    def request(
        self, part: Part, forced: Sequence[int] = (), constraint: Constraint | None = None
    ) -> Request:
        options, prefix = self.options, (*self.given, *forced)
        cap = options.cap(len(part.ids) - 1 - len(self.direction.source_prefix)) - len(forced)
        request = Request(part.ids, cap, options.beam, prefix, options.batch_size, self.traced)
        request.constraint = constraint
        request.penalties = options.end_penalty or 0.0, options.repetition_penalty or 0.0
        return request

    def as_asked(self, request: Request, line: int, part: int) -> Request:
        """With the user's sampler, if there is one. A second search for a term has none."""
        request.sampler, request.beam = self.options.sampler, self.options.width
        request.seed = self.options.seed, line, part
        return request

    def run(
        self, searches: Sequence[Search], on_progress: Callable[[float], None] | None = None
    ) -> None:
        """Give each its drafts. A constraint may want tokens that no shortlist has."""
        requests = [search.request for search in searches]
        if self.listed is not self.whole and any(request.constraint for request in requests):
            self.whole.run([r for r in requests if r.constraint], cancel=self.cancel)
            requests = [request for request in requests if not request.constraint]
        self.listed.run(requests, on_progress, self.cancel)
        for search in searches:
            if not search.request.finished:
                raise NotNumbersError
            search.drafts = self.drafts(search, self.options.nbest)

    def drafts(self, search: Search, count: int) -> list[Draft]:
        """The best few. Forced tokens count as the others do."""
        subwords, request, score = self.subwords, search.request, self.options.score
        forced, drafts = list(request.prefix[len(self.given) :]), []
        before = sum(request.prefix_logprobs[len(self.given) :])
        ranked = sorted(
            request.finished, key=lambda h: -score(before + h.logprob, len(forced) + len(h.tokens))
        )
        if self.options.mbr:
            ranked = _by_expected_chrf(ranked, [subwords.decode(forced + h.tokens) for h in ranked])
        for tokens, logprob in ranked[:count]:
            capped, tokens = len(tokens) == request.cap, forced + tokens
            text = subwords.decode(tokens)
            if search.prefix.text:
                text = self._as_typed(text, search.prefix)
            drafts.append(
                Draft(search.part, subwords, text, tokens, before + logprob, capped, search.prefix)
            )
        return drafts

    def attend(self, drafts: Sequence[Draft]) -> None:
        """Force each through the model once more. The search itself then carries no attention."""
        drafts = [draft for draft in drafts if draft.attention is None]
        for start in range(0, len(drafts), _ATTENDED_AT_ONCE):
            requests = {
                draft: Request(draft.part.ids, prefix=(*self.given, *draft.tokens), attending=True)
                for draft in drafts[start : start + _ATTENDED_AT_ONCE]
            }
            self.whole.run(list(requests.values()), cancel=self.cancel)
            for draft, request in requests.items():
                draft.attention = token_weights(np.stack(request.attention[len(self.given) :]))

    def _as_typed(self, text: str, prefix: Prefix) -> str:
        """Put the prefix itself in place of what lossy subwords have made of it."""
        typed = prefix.text.rstrip(" ")
        spelled = self.subwords.decode(self.subwords.encode_text(typed, "target"))
        rest = text[len(spelled) :]
        return typed + rest if typed == prefix.text else f"{typed} {rest.lstrip()}".rstrip(" ")


def _by_expected_chrf(samples: list[Finished], texts: list[str]) -> list[Finished]:
    """Minimum Bayes risk: each sample is scored against all of them, as references."""
    from fastchrf import pairwise_chrf

    utilities = np.mean(pairwise_chrf([texts], [texts])[0], 1)
    return [samples[index] for index in np.argsort(-utilities, kind="stable")]
