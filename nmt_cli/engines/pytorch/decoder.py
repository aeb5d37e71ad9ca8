"""A batch in the torch engine, with one row for each live hypothesis.

Shapes: N rows, P places in the cache with at most W rows each, C columns, V vocabulary size.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nmt_cli.engines.interface import Candidates, Forced, Indices, Ints, Pair
from nmt_cli.engines.pytorch.cache import Ancestry, Cache, padded
from nmt_cli.engines.pytorch.network import Network
from nmt_cli.engines.pytorch.shapes import StepShape, choose_shape, round_up
from nmt_cli.engines.pytorch.stream import Stream
from nmt_cli.model.hardware import narrow, send
from nmt_cli.model.layout import Beams, Packed
from nmt_cli.model.transformer import KeyValues, sinusoids


class TorchDecoder:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.stream = Stream(network.device, network.precision)
        self.ancestry = Ancestry()
        self.sources, self.targets = Cache(network), Cache(network)
        self._sizes = 0, 0, 0  # The caches' places, source columns and target columns.

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        lengths = [len(source) for source in sources]
        groups = len(self.ancestry.places) + len(sources)
        longest = int(self.ancestry.source_lengths.max(initial=max(lengths)))
        if groups > self._sizes[0] or longest > self._sizes[1]:
            columns = self.ancestry.depths.shape[1]
            self._arrange(round_up(groups), round_up(longest), round_up(columns))
        with self.stream.computing():
            places = self._send(self.ancestry.admit(lengths))
            for cache in (self.sources, self.targets):  # No mask would hide a NaN left in them.
                cache.view.index_fill_(2, places, 0)
            packed = Packed.from_lists(sources).to(self.network.device)
            memories = self.network.model.encode(packed)
            for layer, memory in zip(self.sources.view, memories, strict=True):
                layer[..., : max(lengths), :].index_copy_(1, places, torch.stack(memory))

    def step(self, tokens: Ints, named: Ints, k: int, *, whole: bool) -> Candidates:
        ancestry = self.ancestry
        columns = ancestry.extend()
        needed = StepShape(
            rows=len(tokens),
            places=len(ancestry.places),
            width=int(ancestry.ranks.max()) + 1,
            source_columns=int(ancestry.source_lengths.max()),
            target_columns=ancestry.depths.shape[1],
            k=k,
            named=named.shape[1],
            whole=whole,
        )
        shape = choose_shape(needed, self.stream.captured)
        self._arrange(shape.places, shape.source_columns, shape.target_columns)
        if self.stream.cuda is None:  # Only a graph needs padding.
            shape = needed._replace(places=int(ancestry.places.max()) + 1)

        cells = ancestry.places[ancestry.groups] * shape.width + ancestry.ranks
        source_lengths = ancestry.source_lengths[ancestry.groups]
        row_at = np.zeros((shape.places, shape.width), np.int32)
        row_at[ancestry.places] = ancestry.rows_by_group(shape.width)
        by_row = [
            padded(np.column_stack([tokens, columns, cells, source_lengths]), shape.rows, 4),
            padded(named, shape.rows, shape.named),
            padded(ancestry.depths, shape.rows, shape.target_columns),
        ]
        inputs = np.append(row_at, np.hstack(by_row))  # One array takes one upload.
        with self.stream.computing():
            outputs = self.stream.run(shape, partial(self._forward, shape), inputs)

        found = self.stream.download(outputs[0][: len(tokens)])
        best, best_tokens = np.hsplit(found[:, shape.named :], 2)
        return Candidates(
            logprobs=np.hstack([found[:, : needed.named], best[:, :k]]),
            tokens=np.hstack([named, best_tokens[:, :k].astype(np.int32)]),
            distribution=self.stream.download(outputs[1][: len(tokens)]) if whole else None,
        )

    def reorder(self, parents: Indices) -> None:
        self.ancestry.reorder(parents)

    def force(self, pairs: Sequence[Pair], attention: bool, whole: bool) -> list[Forced]:
        layers: list[Tensor] = []
        with self.stream.computing():
            scores = self.network.force(pairs, layers if attention else None, whole)
            stacked = torch.stack(layers, 2) if attention else None
        weights = None if stacked is None else self.stream.download(stacked)
        ends = np.cumsum([len(pair.target) for pair in pairs])
        results = []
        for n, own in enumerate(np.split(self.stream.download(scores), ends[:-1])):
            seen = None if weights is None else weights[n, : len(own), :, : len(pairs[n].source)]
            results.append(Forced(own[:, 0], own[:, 1], seen, own[:, 2:] if whole else None))
        return results

    def pause(self) -> None:
        """Do nothing, as torch shares its threads by itself."""

    def _arrange(self, places: int, source_columns: int, target_columns: int) -> None:
        """Give the caches these sizes, and each group a place of its own."""
        if self._sizes != (places, source_columns, target_columns):
            self._sizes = places, source_columns, target_columns
            with self.stream.computing():
                kept = self._send(self.ancestry.places)
                sources_grew = self.sources.resize(kept, places, source_columns)
                targets_grew = self.targets.resize(kept, places, target_columns)
                if sources_grew or targets_grew:
                    self.stream.forget_graphs()
            self.ancestry.places = np.arange(len(kept))
        old, new = self.ancestry.separate()
        if len(old):
            with self.stream.computing():
                for cache in (self.sources.view, self.targets.view):
                    cache.index_copy_(2, self._send(new), cache.index_select(2, self._send(old)))

    def _send(self, places: Indices) -> Tensor:
        return send(torch.from_numpy(places), self.network.device)

    def _forward(self, shape: StepShape, inputs: Tensor) -> list[Tensor]:
        """Compute a step without waiting for the device, so that a graph can record it."""
        network, model = self.network, self.network.model
        row_at, by_row = inputs.long().tensor_split([shape.places * shape.width])
        numbers, named, depths = by_row.view(shape.rows, -1).tensor_split([4, 4 + shape.named], 1)
        tokens, columns, cells, source_lengths = numbers.unbind(1)
        row_at, lengths = row_at.view(shape.places, shape.width), depths.amax(1)

        source_columns = torch.arange(shape.source_columns, device=inputs.device)
        beyond = source_columns >= source_lengths[row_at[:, :1, None, None]]  # [P, 1, 1, C]
        target_mask = torch.where(depths[row_at[:, None]] > 0, 0.0, -math.inf)  # [P, 1, W, C]
        if model.shape.relative_buckets:
            offsets = (depths - lengths[:, None])[row_at]
            target_mask = target_mask + model.position_bias("decoder", offsets)
        new_columns = columns[row_at][:, None, :, None]

        def extend(layer: Tensor, key: Tensor, value: Tensor) -> KeyValues:
            keys, values = layer[:, : shape.places, :, : shape.target_columns]
            index = new_columns.expand_as(key)
            return keys.scatter_(2, index, key), values.scatter_(2, index, value)

        memories = self.sources.view[:, :, : shape.places, :, : shape.source_columns]
        states = model.decode(
            model.embed(model.embedding, tokens, sinusoids(lengths - 1, model.shape)),
            Beams(row_at, cells),
            [(keys, values) for keys, values in memories],
            narrow(torch.where(beyond, -math.inf, 0.0)),
            narrow(target_mask),
            [partial(extend, layer) for layer in self.targets.view],
        )
        logprobs = network.logits(states).log_softmax(1)
        of_named = logprobs.gather(1, named)
        distribution = [logprobs[:, : model.shape.vocab_size].clone()] if shape.whole else []
        # Tokens are banned after the softmax, so that the others keep the values of `force`.
        logprobs.index_fill_(1, network.banned, -math.inf)[:, network.eos].fill_(-math.inf)
        best, best_tokens = logprobs.topk(min(shape.k, logprobs.size(1)))
        # A float holds any token exactly, and one tensor takes one download.
        return [torch.cat([of_named, best, best_tokens.float()], 1), *distribution]
