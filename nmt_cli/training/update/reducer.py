"""The sum of the gradient over the ranks, overlapped with the backward pass."""

from typing import Any, NamedTuple

from torch import Tensor

from nmt_cli.model.transformer import Transformer
from nmt_cli.training.update.process_group import ProcessGroup

_BUCKET_BYTES = 25 << 20  # torch's DistributedDataParallel uses the same size.


class _Bucket(NamedTuple):
    gradient: Tensor  # It is a slice of the flat gradient.
    parameters: set[Tensor]


class GradientReducer:
    """It starts the all-reduce of each bucket once the last backward pass has completed that.

    Every rank makes the same calls in the same order. A rank that has no sentences, or that stops
    before its last micro-batch, makes them all in `finish`.
    """

    def __init__(self, model: Transformer, gradients: Tensor, group: ProcessGroup) -> None:
        """`gradients` is the optimiser's flat tensor, of which each parameter's is a view."""
        self._group = group
        self._buckets, self._remainder = _split(model, gradients) if group.size > 1 else ([], [])
        self._complete: set[Tensor] | None = None  # It is None outside the last backward pass.
        self._handles: list[Any] = []
        self._spoiled = False
        for bucket in self._buckets:
            for parameter in bucket.parameters:
                parameter.register_post_accumulate_grad_hook(self._on_gradient)

    def expect_last_backward(self) -> None:
        if not self._spoiled:
            self._complete = set()

    def restart(self) -> None:
        """Call before zeroing the gradient. What has already been sent cannot be taken back."""
        self._complete = None
        if self._handles:
            self._reduce_the_rest()
            self._spoiled = True

    def finish(self) -> bool:
        """Complete the sum. If any rank gets False, it is wrong, and all must compute it again."""
        spoiled, self._spoiled, self._complete = self._spoiled, False, None
        if not spoiled:
            self._reduce_the_rest()
        return not spoiled

    def _on_gradient(self, parameter: Tensor) -> None:
        if self._complete is None:
            return
        self._complete.add(parameter)
        for bucket in self._buckets[len(self._handles) :]:
            if not bucket.parameters <= self._complete:
                break
            self._handles.append(self._group.start_sum(bucket.gradient))

    def _reduce_the_rest(self) -> None:
        unsent = [bucket.gradient for bucket in self._buckets[len(self._handles) :]]
        for handle in [*self._handles, *map(self._group.start_sum, unsent + self._remainder)]:
            self._group.wait(handle)
        self._handles = []


def _split(model: Transformer, gradients: Tensor) -> tuple[list[_Bucket], list[Tensor]]:
    """Return buckets of the layers' matrices, last layer first, and the slices around them.

    The remainder holds the embeddings and the vectors, which are complete only at the very end.
    """
    layers: list[Tensor] = [*model.encoder.parameters(), *model.decoder.parameters()]
    depth = {parameter: index for index, parameter in enumerate(layers) if parameter.dim() == 2}
    # The weights are views of one tensor too, at the same offsets as their gradients.
    matrices = sorted(depth, key=lambda matrix: matrix.storage_offset())
    last = end = int(matrices[-1].storage_offset()) + matrices[-1].numel()
    buckets, members = [], set[Tensor]()
    for matrix in reversed(matrices):
        members.add(matrix)
        start = int(matrix.storage_offset())
        if gradients[start:end].nbytes >= _BUCKET_BYTES:
            buckets.append(_Bucket(gradients[start:end], members))
            end, members = start, set()
    buckets.sort(key=lambda bucket: -min(depth[matrix] for matrix in bucket.parameters))
    return buckets, [gradients[:end], gradients[last:]]
