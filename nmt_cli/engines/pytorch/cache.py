"""The keys and values of a batch. Reordering the rows of a group moves none of them.

A group of hypotheses of one sentence shares a place in the cache. A target token has a column of
that place until no hypothesis descends from it. A mask shows each hypothesis its own ancestors.

Shapes: N rows (hypotheses) in G groups; P places of C columns; H heads of size E.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nmt_cli.engines.interface import Indices, Ints
from nmt_cli.engines.pytorch.network import Network

# Attention in a group costs the square of its rows. So a wider beam is split, and its place copied.
_GROUP_SIZE = 16


class Cache:
    """A flat buffer, viewed as [layers, 2, P, H, C, E]. A graph stays valid until it grows."""

    def __init__(self, network: Network) -> None:
        shape = network.model.shape
        self._buffer = torch.zeros(0, dtype=network.dtype, device=network.device)
        size = shape.attention_width // shape.heads
        self.view = self._buffer.view(shape.decoder_layers, 2, 0, shape.heads, 0, size)

    def resize(self, kept: Tensor, places: int, columns: int) -> bool:
        """Move the `kept` places to the front of a new view. Return whether the buffer grew."""
        live = self.view[..., :columns, :].index_select(2, kept)
        layers, _, count, heads, used, size = live.shape
        shape = layers, 2, places, heads, columns, size
        grows = math.prod(shape) > len(self._buffer)
        if grows:
            self._buffer = self._buffer.new_empty(math.prod(shape))
        self.view = self._buffer[: math.prod(shape)].view(shape).zero_()
        self.view[:, :, :count, :, :used] = live
        return grows


class Ancestry:
    """The host's record of which place and columns each row attends to."""

    def __init__(self) -> None:
        self.places = np.zeros(0, np.intp)  # [G]
        self.source_lengths = np.zeros(0, np.intp)  # [G]
        self.groups = np.zeros(0, np.intp)  # [N]
        self.ranks = np.zeros(0, np.intp)  # [N], which number each group's rows from 0
        # [N, C]: 1 in the column of a row's first token, 2 in its second's, and 0 in the rest.
        self.depths: Ints = np.zeros((0, 0), np.int32)

    def admit(self, source_lengths: list[int]) -> Indices:
        """Add a row for each source, and return the places that they take."""
        before, count = len(self.places), len(source_lengths)
        places = np.setdiff1d(np.arange(before + count), self.places)[:count]
        self.places = np.append(self.places, places)
        self.source_lengths = np.append(self.source_lengths, source_lengths)
        self.groups = np.append(self.groups, before + np.arange(count))
        self.ranks = np.append(self.ranks, [0] * count)
        self.depths = padded(self.depths, len(self.groups), self.depths.shape[1])
        return places

    def reorder(self, parents: Indices) -> None:
        """Regroup the rows. The parts of a split group share its place until `separate` runs."""
        groups = self.groups[parents]
        order = groups.argsort(kind="stable")
        groups, unsort = groups[order], order.argsort()
        ranks = (np.arange(len(groups)) - groups.searchsorted(groups)) % _GROUP_SIZE
        continued = groups[ranks == 0]
        self.groups, self.ranks = (np.cumsum(ranks == 0) - 1)[unsort], ranks[unsort]
        self.places, self.source_lengths = self.places[continued], self.source_lengths[continued]
        self.depths = self.depths[parents]

    def separate(self) -> tuple[Indices, Indices]:
        """Move groups that share a place to free ones. Return their old places and their new."""
        sharing = np.flatnonzero(np.diff(self.places) == 0) + 1
        old = self.places[sharing]
        self.places[sharing] = np.setdiff1d(np.arange(len(self.places)), self.places)[: len(old)]
        return old, self.places[sharing]

    def rows_by_group(self, width: int) -> Indices:
        """Return [G, width]. A group with fewer rows is padded with copies of its first."""
        rows = np.empty((len(self.places), width), np.intp)
        (firsts,) = np.nonzero(self.ranks == 0)
        rows[self.groups[firsts]] = firsts[:, None]
        rows[self.groups, self.ranks] = np.arange(len(self.ranks))
        return rows

    def extend(self) -> Indices:
        """Give each row's new token one of the first free columns of its place, and return them."""
        count, width = len(self.ranks), self.ranks.max() + 1
        depths = padded(self.depths, count, self.depths.shape[1] + width)
        taken = (depths > 0)[self.rows_by_group(width)].any(1)
        columns = taken.argsort(1, kind="stable")[self.groups, self.ranks]
        depths[np.arange(count), columns] = depths.max(1) + 1
        self.depths = depths[:, : np.flatnonzero(depths.any(0))[-1] + 1]
        return columns


def padded(array: NDArray[np.integer], rows: int, columns: int) -> Ints:
    result = np.zeros((rows, columns), np.int32)
    result[: len(array), : array.shape[1]] = array
    return result
