"""The steps of a search, in words."""

from itertools import starmap

from nmt_cli.search.tracer import Tracer
from nmt_cli.translation.results import Extension, Hypothesis, Trace, TraceStep
from nmt_cli.translation.searching import Search, Searcher


def trace_of(searcher: Searcher, search: Search) -> Trace:
    """A trace shows what the model read and wrote, so a protected span is its stand-in."""
    subwords, request, score = searcher.subwords, search.request, searcher.options.score
    forced = request.prefix[len(searcher.given) :]

    def extension(tokens: list[int], logprob: float) -> Extension:
        *before, last = *forced, *tokens
        ended = last == subwords.eos
        return Extension(subwords.decode(before), subwords.pieces[last], logprob, ended)

    assert isinstance(request.observer, Tracer)
    steps = [
        TraceStep([*starmap(extension, step.kept)], [*starmap(extension, step.pruned)])
        for step in request.observer.steps
    ]
    hypotheses = [
        Hypothesis(d.text, d.logprob, len(d.tokens), score(d.logprob, len(d.tokens)))
        for d in searcher.drafts(search, request.beam)
    ]
    return Trace(search.line.code + search.part.source.text, steps, hypotheses)
