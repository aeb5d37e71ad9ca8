"""One update of the weights.

The check for a non-finite update runs on the device, so the host does not wait for it.
"""

from itertools import groupby

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from nmt_cli.model import hardware
from nmt_cli.model.transformer import Transformer
from nmt_cli.store.training_record import Recipe
from nmt_cli.training.update.muon import muon_step

_SCALE_DOUBLES_IN = 2000  # fp16's loss scale doubles in this many updates, and halves on overflow.


class Optimizer:
    """AdamW, with Muon on the layers' matrices if the recipe asks for it.

    The weights and their gradients become views of two flat tensors. Clipping and Adam then take
    few calls, an all-reduce needs no copy, and matrices of one shape are one batch for Muon.
    """

    def __init__(self, model: Transformer, recipe: Recipe, precision: str) -> None:
        self.recipe = recipe
        self.scaled = precision == "fp16"
        self.muon_arithmetic = hardware.arithmetic("fp32" if precision == "fp16" else precision)

        def group_of(parameter: Tensor) -> str:
            if parameter.dim() == 1:
                return "vectors"
            if any(parameter is table for table in model.embeddings()):
                return "embedding"
            if recipe.optimizer == "adam":
                return "matrices"
            return "muon{}x{}".format(*parameter.shape)

        parameters = sorted(model.parameters(), key=group_of)
        self.weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
        self.gradients = torch.zeros_like(self.weights)
        self.groups: dict[str, tuple[Tensor, Tensor]] = {}
        self.state = {name: self.weights.new_zeros(()) for name in ("skipped", "skipped_in_a_row")}
        self.state["loss_scale"] = self.weights.new_ones(())
        end = 0
        for name, members in groupby(parameters, group_of):
            group_start = end
            for parameter in members:
                start, end = end, end + parameter.numel()
                parameter.data = self.weights[start:end].view_as(parameter)
                parameter.grad = self.gradients[start:end].view_as(parameter)
            self._add_group(name, slice(group_start, end), parameter.shape)

    def _add_group(self, name: str, span: slice, member_shape: torch.Size) -> None:
        muon = name.startswith("muon")
        shape = (-1, *member_shape) if muon else (-1,)
        weights = self.weights[span].view(shape)
        self.groups[name] = weights, self.gradients[span].view(shape)
        self.state[f"{name}.momentum"] = torch.zeros_like(weights)
        if not muon:
            self.state[f"{name}.variance"] = torch.zeros_like(weights)
            self.state[f"{name}.step"] = weights.new_zeros(())

    @property
    def loss_scale(self) -> Tensor | float:
        return self.state["loss_scale"] if self.scaled else 1.0

    @torch.no_grad()
    def step(self, rate: float, tokens: int) -> Tensor:
        """Apply gradients summed over `tokens`, if they are finite. Return whether they were."""
        divisor = tokens * self.loss_scale
        norm = torch.linalg.vector_norm(self.gradients) / divisor
        finite: Tensor = norm.isfinite()
        if self.recipe.clip_norm:
            divisor = divisor * (norm / self.recipe.clip_norm).clamp_min(1)
        self.gradients.div_(divisor).nan_to_num_(0, 0, 0)
        applied = finite.float()
        for name, (weights, gradients) in self.groups.items():
            decay = 0.0 if name == "vectors" else self.recipe.weight_decay
            if name.startswith("muon"):
                momentum = self.state[f"{name}.momentum"]
                arithmetic = self.muon_arithmetic
                muon_step(weights, gradients, momentum, rate * applied, applied, decay, arithmetic)
            else:
                self._adam_step(name, rate, decay, applied)
        self.state["skipped"] += 1 - applied
        self.state["skipped_in_a_row"].add_(1).mul_(1 - applied)
        if self.scaled:
            self.state["loss_scale"] *= torch.where(finite, 2 ** (1 / _SCALE_DOUBLES_IN), 0.5)
        return finite

    def _adam_step(self, name: str, rate: float, decay: float, applied: Tensor) -> None:
        weights, gradients = self.groups[name]
        recipe, epsilon = self.recipe, self.recipe.adam_epsilon
        if name == "embedding":
            rate, epsilon = rate * recipe.embedding_rate, recipe.embedding_epsilon or epsilon
            decay = decay if recipe.embedding_decay is None else recipe.embedding_decay
        fused = not weights.is_mps
        if not fused and not applied:
            return
        adamw(
            [weights],
            [gradients],
            [self.state[f"{name}.momentum"]],
            [self.state[f"{name}.variance"]],
            [],
            [self.state[f"{name}.step"]],
            fused=fused,
            found_inf=1 - applied if fused else None,
            amsgrad=False,
            beta1=self.recipe.adam_beta1,
            beta2=self.recipe.adam_beta2,
            lr=rate,
            weight_decay=decay,
            eps=epsilon,
            maximize=False,
        )
