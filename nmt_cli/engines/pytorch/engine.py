"""A model made ready to decode. It searches and scores ids, in batches, and knows no text."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock

import torch

from nmt_cli.engines.pytorch import kernels, streams
from nmt_cli.engines.pytorch.attention import lay_out
from nmt_cli.engines.pytorch.batching import Progress, Waiting, map_batches
from nmt_cli.engines.pytorch.decoder import CachedDecoder
from nmt_cli.engines.pytorch.graphs import GraphDecoder
from nmt_cli.engines.pytorch.shortlist import ListedOutput, ShortlistDecoder
from nmt_cli.errors import NotNumbersError
from nmt_cli.model import hardware
from nmt_cli.model.transformer import Transformer
from nmt_cli.search.beam import Decoder, Finished, Observer, Sentence, search, searching
from nmt_cli.search.options import SearchSettings
from nmt_cli.shortlist.table import Shortlist
from nmt_cli.store.checkpoint import Checkpoint

Sentences = list[list[int]]

_SCORED_ROWS = 256  # Of logits at a time.
_GPU = Lock()  # CUDA captures one graph at a time, and Metal takes no calls from two threads.


class Engine:
    def __init__(
        self, loaded: Checkpoint, precision: str, lexicon: Shortlist | None, device: str = "cpu"
    ) -> None:
        self.subwords, self.precision = loaded.subwords, precision
        self.model = Transformer.from_weights(loaded.config.architecture, loaded.weights).to(device)
        kernels.accelerate(self.model, precision)
        self.device = self.model.embedding.device
        self.listed = lexicon and ListedOutput(self.model, lexicon, precision)
        kind, width = self.device.type, self.model.shape.width
        self.turn: AbstractContextManager[object] = nullcontext() if kind == "cpu" else _GPU
        # Source tokens in a batch, times the beam. On a CPU, a narrow model needs more to be busy.
        self.batch_tokens = 1 << 16 if kind == "cuda" else (1 << 21) // max(128, width)
        self._output: torch.nn.Module | None = None
        self._building = Lock()

    @property
    def output(self) -> torch.nn.Module:
        """The whole output layer, which a search with a shortlist never needs."""
        with self._building:
            if self._output is None:
                model, masked = self.model, torch.tensor(self.subwords.masked, device=self.device)
                bias = model.masked_bias(masked)
                self._output = kernels.fast_linear(model.output_weight, bias, self.precision)
            return self._output

    def search(
        self, sources: Sentences, settings: SearchSettings, on_progress: Progress | None = None
    ) -> list[list[Finished]]:
        lengths = [len(source) for source in sources]
        tokens = self.batch_tokens // max(2, settings.beam)
        if self.device.type == "cpu":
            waiting = Waiting(lengths, tokens, settings.batch_size, streams.available(self.device))
            return self._search_refilling(sources, settings, waiting, on_progress)
        return map_batches(
            lambda batch: self.search_batch([sources[i] for i in batch], settings),
            lengths,
            tokens,
            settings.batch_size,
            on_progress,
        )

    def force(self, sources: Sentences, targets: Sentences) -> list[list[float]]:
        """The log-probability of each target token, given the ones before it."""
        return map_batches(
            lambda batch: self._force([sources[i] for i in batch], [targets[i] for i in batch]),
            [max(map(len, pair)) for pair in zip(sources, targets, strict=True)],
            self.batch_tokens // 4,
            streams=streams.available(self.device),
        )

    def search_batch(
        self,
        sources: Sentences,
        settings: SearchSettings,
        observer: Observer | None = None,
        runners_up: int = 0,
    ) -> list[list[Finished]]:
        """`observer` also sees at least `runners_up` candidates that the beam has no place for."""
        caps = [settings.cap(len(source) - 1) for source in sources]
        with self._computing():
            decoder = self._decoder(settings.beam + runners_up)
            results = search(decoder, sources, caps, settings.beam, observer)
            del decoder  # Its graph must not be freed during another thread's capture.
        return _checked(results)

    def _search_refilling(
        self,
        sources: Sentences,
        settings: SearchSettings,
        waiting: Waiting,
        on_progress: Progress | None,
    ) -> list[list[Finished]]:
        """New sentences take the places of finished ones, so none waits for a slow neighbour."""

        def steps(held: dict[Sentence, int], results: dict[int, list[Finished]]) -> Iterator[None]:
            def more(busy: int) -> list[Sentence]:
                taken = waiting.take(busy)
                new = [Sentence(sources[i], settings.cap(len(sources[i]) - 1)) for i in taken]
                held.update(zip(new, taken, strict=True))
                return new

            completions = searching(self._decoder(settings.beam), more, settings.beam)
            while True:
                with self._computing():  # Left before each yield: it would apply to the caller.
                    if (completed := next(completions, None)) is None:
                        return
                results.update((held.pop(sentence), sentence.finished) for sentence in completed)
                yield

        def stream(results: dict[int, list[Finished]]) -> Iterator[None]:
            while waiting.order:
                held: dict[Sentence, int] = {}  # Those being searched, and their indices.
                with waiting.halving(held.values()):
                    yield from steps(held, results)

        return _checked(waiting.collect(stream, on_progress))

    def _force(self, sources: Sentences, targets: Sentences) -> list[list[float]]:
        shifted = [[self.subwords.bos, *ids[:-1]] for ids in targets]
        with self._computing():
            target = torch.tensor([token for ids in targets for token in ids], device=self.device)
            states = self.model(*lay_out(sources, shifted, device=self.device))
            chunks = zip(states.split(_SCORED_ROWS), target.split(_SCORED_ROWS), strict=True)
            logprobs = [
                self.output(x).log_softmax(-1, dtype=torch.float32).gather(1, gold[:, None])
                for x, gold in chunks
            ]
            sentences = torch.cat(logprobs)[:, 0].cpu().split([len(ids) for ids in targets])
        return [sentence.tolist() for sentence in sentences]

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with self.turn, torch.inference_mode(), hardware.computing(self.device, self.precision):
            yield

    def _decoder(self, beam: int) -> Decoder:
        if self.listed:
            return ShortlistDecoder(self.model, self.listed, self.subwords, beam)
        kind = GraphDecoder if self.device.type == "cuda" else CachedDecoder
        return kind(self.model, self.output, self.subwords, beam)


def _checked(results: list[list[Finished]]) -> list[list[Finished]]:
    if not all(results):
        raise NotNumbersError
    return results
