"""Searching the parts of lines, and asking for their attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

import numpy as np

from nmt_cli.engines.interface import Pair
from nmt_cli.errors import NotNumbersError
from nmt_cli.search.options import SearchOptions
from nmt_cli.search.processors.constraint import Constraint
from nmt_cli.search.processors.interface import Processor
from nmt_cli.search.processors.penalties import Penalties
from nmt_cli.search.request import Finished, Request
from nmt_cli.search.scheduler import Scheduler
from nmt_cli.search.tracer import Tracer
from nmt_cli.subwords import Subwords
from nmt_cli.subwords.directions import Direction
from nmt_cli.text.languages import base_code
from nmt_cli.translation.source.parts import NO_PREFIX, Line, Part, Prefix
from nmt_cli.translation.target.alignment import token_weights
from nmt_cli.translation.target.drafts import Draft
from nmt_cli.translation.target.respelling import Respeller, decoded

_ATTENDED_AT_ONCE = 512  # Each draft holds all its layers' attention until it is reduced.


@dataclass(eq=False)
class Search:
    """A request for one part of a line, and its results."""

    line: Line
    part: Part
    request: Request
    prefix: Prefix = NO_PREFIX
    drafts: list[Draft] = field(default_factory=list)  # Best first.
    index: int = 0  # This is the part's index in its line.

    @property
    def is_approved(self) -> bool:
        return bool(self.drafts) and self.drafts[0].is_approved


@dataclass
class Searcher:
    subwords: Subwords
    direction: Direction
    options: SearchOptions
    scheduler: Scheduler
    raw: bool  # Whether a text is left as the subwords decode it.
    traced: bool = False
    cancel: Event | None = None

    def __post_init__(self) -> None:
        # A multilingual model's language tag starts every target.
        self.given = self.subwords.ids_of(self.direction.target_prefix, "target")
        penalties = self.options.end_penalty or 0.0, self.options.repetition_penalty or 0.0
        self._penalties: list[Processor] = [Penalties(*penalties)] if any(penalties) else []

    def request(
        self, part: Part, forced: Sequence[int] = (), constraint: Constraint | None = None
    ) -> Request:
        options, prefix = self.options, (*self.given, *forced)
        cap = options.cap(self.length(part)) - len(forced)
        processors = [*self._penalties, constraint] if constraint else self._penalties
        if part.adaptation:
            processors = [*processors, part.adaptation.following.after_prefix(forced)]
        tracer = Tracer() if self.traced else None
        return Request(part.ids, cap, options.beam, prefix, options.batch_size, processors, tracer)

    def length(self, part: Part) -> int:
        """Count the source's tokens, without its prefix and its end."""
        return len(part.ids) - 1 - len(self.direction.source_prefix)

    def is_redirected(self, line: Line) -> bool:
        """Tell whether a line's code, such as >>fra<<, names another language than the call's."""
        prefix = self.direction.source_prefix
        return bool(line.code and prefix) and line.code not in prefix

    def as_asked(self, request: Request, line: int, part: int) -> Request:
        """Add the user's width and sampler. Only the first search of a part has them."""
        options = self.options
        request.beam = options.width
        if options.sampler:
            from nmt_cli.search.processors.sampling import (
                Sampler,  # numpy.random is slow to import.
            )

            seed = options.seed, line, part
            sampler = Sampler(options.sampling_temperature, options.top_k, options.top_p, seed)
            request.processors = [*request.processors, sampler]
        return request

    def run(
        self, searches: Sequence[Search], on_progress: Callable[[float], None] | None = None
    ) -> None:
        """Give each search its drafts."""
        self.scheduler.run([search.request for search in searches], on_progress, self.cancel)
        for search in searches:
            if not search.request.finished:
                raise NotNumbersError
            search.drafts = self.drafts(search, self.options.nbest)
        self.respell([draft for search in searches for draft in search.drafts])

    def drafts(self, search: Search, count: int) -> list[Draft]:
        """Return the `count` best. Forced tokens count towards the score as the others do."""
        subwords, request, score = self.subwords, search.request, self.options.score
        forced, drafts = list(request.prefix[len(self.given) :]), []
        before = sum(request.prefix_logprobs[len(self.given) :])
        adaptation = search.part.adaptation  # Only a memory's bonuses count in the ranking.
        ranked = [h if adaptation else Finished(h.tokens, h.logprob) for h in request.finished]
        ranked.sort(key=lambda h: -score(before + h.logprob + h.bonus, len(forced) + len(h.tokens)))
        if self.options.mbr:
            ranked = _by_expected_chrf(ranked, [subwords.decode(forced + h.tokens) for h in ranked])
        for tokens, logprob, bonus in ranked[:count]:
            capped, tokens = len(tokens) == request.cap, forced + tokens
            text = self._decode(tokens)
            if adaptation:
                text = adaptation.respelled(text)
            if search.prefix.text:
                text = self._as_typed(text, search.prefix)
            draft = Draft(search.part, subwords, text, tokens, before + logprob, capped)
            draft.prefix, draft.bonus = search.prefix, bonus
            if self.raw and subwords.unk in tokens:  # No hole shows that a letter is missing.
                draft.forced = frozenset({"low_confidence"})
            drafts.append(draft)
        return drafts

    def respell(self, drafts: Sequence[Draft]) -> None:
        # A stored Respeller would form a cycle, which keeps an unloaded model in memory.
        language = base_code(self.direction.languages.target)
        Respeller(self.subwords, language, self._logprobs)(drafts)

    def attend(self, drafts: Sequence[Draft]) -> None:
        """Give each draft its attention and its tokens' log-probabilities, by forcing it."""
        drafts = [draft for draft in drafts if draft.attention is None]
        for start in range(0, len(drafts), _ATTENDED_AT_ONCE):
            group = drafts[start : start + _ATTENDED_AT_ONCE]
            pairs = [Pair(draft.part.ids, (*self.given, *draft.tokens)) for draft in group]
            results = self.scheduler.force(pairs, cancel=self.cancel, attention=True)
            for draft, forced in zip(group, results, strict=True):
                assert forced.attention is not None
                draft.attention = token_weights(forced.attention[len(self.given) :])
                draft.token_logprobs = forced.logprobs[len(self.given) :]

    def _decode(self, tokens: Sequence[int]) -> str:
        return self.subwords.decode(tokens) if self.raw else decoded(self.subwords, tokens)

    def _logprobs(self, pairs: list[Pair]) -> list[float]:
        whole = [Pair(source, (*self.given, *target)) for source, target in pairs]
        results = self.scheduler.force(whole, cancel=self.cancel)
        return [float(forced.logprobs[len(self.given) :].sum()) for forced in results]

    def _as_typed(self, text: str, prefix: Prefix) -> str:
        """Start the text with the prefix as it was typed, which the subwords may have changed."""
        typed = prefix.text.rstrip(" ")
        spelled = self._decode(self.subwords.encode_text(typed, "target"))
        rest = text[len(spelled) :]
        return typed + rest if typed == prefix.text else f"{typed} {rest.lstrip()}".rstrip(" ")


def _by_expected_chrf(samples: list[Finished], texts: list[str]) -> list[Finished]:
    """Minimum Bayes risk: each sample is scored against all of them, as references."""
    from fastchrf import pairwise_chrf

    utilities = np.mean(pairwise_chrf([texts], [texts])[0], 1)
    return [samples[index] for index in np.argsort(-utilities, kind="stable")]
