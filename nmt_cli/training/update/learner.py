"""A batch's gradient, accumulated over micro-batches that fit the device."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from nmt_cli.errors import NmtError, is_out_of_memory, option
from nmt_cli.model import fused, hardware, int16
from nmt_cli.model.functional import lookup
from nmt_cli.model.layout import Sentences
from nmt_cli.model.transformer import Transformer
from nmt_cli.reporting import Reporter
from nmt_cli.store.training_record import Recipe
from nmt_cli.training.update.batches import Batch, Batches
from nmt_cli.training.update.frequencies import log_prior
from nmt_cli.training.update.loss import Chunk, fused_loss, softmax_chunk
from nmt_cli.training.update.mixture import Rows
from nmt_cli.training.update.optimizer import Optimizer
from nmt_cli.training.update.reducer import GradientReducer
from nmt_cli.training.update.sampled_softmax import NegativeSampler

# This limits tokens times width. More is no faster on a CPU, where the system may kill a process
# that is short of memory instead of raising an error.
_CPU_MICRO_BATCH = 1 << 21

Result = TypeVar("Result")


class Learner:
    def __init__(
        self,
        model: Transformer,
        batches: Batches,
        recipe: Recipe,
        precision: str,
        reporter: Reporter,
    ) -> None:
        self.model, self.batches, self.recipe = model, batches, recipe
        self.precision, self.reporter = precision, reporter
        self.device = model.embedding.device
        self.optimizer = Optimizer(model, recipe, precision)
        self._arithmetic = hardware.arithmetic(precision)
        if precision == "int16":
            int16.convert(model)
        self._strength = 1.0
        self._longest = int(batches.longest.max())
        self.micro_tokens = self._whole_batch()
        self._chunk: Chunk = softmax_chunk
        self._compiled = self._must_compile = False
        self._masked = torch.tensor(batches.subwords.masked, dtype=torch.int64, device=self.device)
        self._droppable = torch.ones(len(batches.subwords), dtype=torch.bool, device=self.device)
        self._droppable[batches.subwords.steering] = False
        self._adjustment = self._sampler = self.adjustment = None
        if recipe.logit_adjustment:
            adjustment = recipe.logit_adjustment * log_prior(batches.target, len(model.embedding))
            self.adjustment, self._adjustment = adjustment.numpy(), adjustment.to(self.device)
        if recipe.negatives:
            self._sampler = NegativeSampler(batches.target, len(model.embedding), recipe.negatives)

    def compile(self, backend: str = "inductor", required: bool = True) -> None:
        """Layers of a kind share their code, and sizes stay symbolic, so few graphs are needed.

        Compiling happens on first use. If it fails and is not `required`, training goes on eagerly.
        """
        self._compiled, self._must_compile = True, required
        try:
            for layer in [*self.model.encoder, *self.model.decoder]:
                layer.forward = torch.compile(layer.forward, dynamic=True, backend=backend)
            self._chunk = torch.compile(softmax_chunk, dynamic=True, backend=backend)
        except RuntimeError as error:  # torch cannot compile on this version of Python.
            self._stop_compiling(error)

    def regularize(self, strength: float) -> None:
        """Use this share of the recipe's dropout and word dropout from now on."""
        if strength != self._strength:
            self._strength = strength
            self.model.set_dropout(strength * self.recipe.dropout)
            if self._compiled:  # Each rate needs new graphs, and torch limits their number.
                torch.compiler.reset()

    def find_micro_batch(self, ranks: int = 1, limit: int | None = None) -> None:
        """Try the worst case now, so that memory does not run out hours in."""
        share = self._whole_batch() // ranks + (ranks > 1) * self._longest
        if limit is None and self.device.type != "cuda":
            limit = _CPU_MICRO_BATCH // self.recipe.width
        self.micro_tokens = min(share, limit or share)
        self._retrying(
            lambda: self._backward(
                self.batches.worst_case(self.micro_tokens, self.device, self._ragged)
            )
        )

    def accumulate(
        self,
        rows: Rows,
        seed: list[int],
        halt: Callable[[], bool],
        reducer: GradientReducer | None = None,
    ) -> tuple[Tensor, int]:
        """Sum the gradient over `rows`. Return the summed loss and the number of target tokens.

        `halt` is asked between micro-batches, since a whole batch can take minutes on a CPU.
        `reducer` starts to sum the gradient over the ranks during the last of them.
        """

        def attempt() -> tuple[Tensor, int]:
            # Dropout's state follows from the seed, so a checkpoint need not store it.
            torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
            if reducer:
                reducer.restart()
            self.optimizer.gradients.zero_()
            loss, tokens = torch.zeros((), device=self.device), 0
            parts = self.batches.split(rows, self.micro_tokens)
            for part in parts:
                if tokens and halt():
                    break
                if reducer and part is parts[-1]:
                    reducer.expect_last_backward()
                batch = self.batches.collate(part, self.device, self._ragged)
                loss += self._backward(batch)
                tokens += len(batch.gold)
            return loss, tokens

        return self._retrying(attempt)

    @property
    def _ragged(self) -> bool:
        """Whether the CPU's fused attention serves this run."""
        shape, dtype = self.model.shape, self._arithmetic.dtype
        if self._compiled or shape.relative_buckets or self._longest > fused.LONGEST:
            return False
        return fused.supports(shape.attention_width // shape.heads, self.device, dtype)

    def _whole_batch(self) -> int:
        return self.recipe.batch_tokens + self._longest

    def _backward(self, batch: Batch) -> Tensor:
        with hardware.computing(self.device, self.precision):
            states = self.model(self._drop_words(batch.source), self._drop_words(batch.previous))
        weight, bias = self.model.output_weight, self.model.masked_bias(self._masked)
        if self._adjustment is not None:  # The model need not learn what the loss adds.
            bias = self._adjustment if bias is None else bias + self._adjustment
        gold = batch.gold
        if self._sampler and (sample := self._sampler.draw(gold)):
            ids, correction = (hardware.send(x, self.device) for x in sample[:2])
            weight, gold = lookup(weight, ids), sample.gold
            bias = correction if bias is None else correction + bias.index_select(0, ids)
        gold = hardware.send(gold, self.device)
        states, smoothing = states[: len(gold)], self.recipe.label_smoothing
        loss = fused_loss(states, weight, gold, smoothing, self._arithmetic, self._chunk, bias)
        (loss * self.optimizer.loss_scale).backward()
        if len(self._masked) and (gradient := self.model.embedding.grad) is not None:
            # Other toolkits assume that the start token's embedding stays zero.
            gradient.index_fill_(0, self._masked, 0)
        return loss.detach()

    def _drop_words(self, sentences: Sentences) -> Sentences:
        """Word dropout: replace a share of the tokens with the unknown token."""
        if not (rate := self._strength * self.recipe.word_dropout):
            return sentences
        tokens, ids = sentences.tokens, self.batches.subwords
        hidden = torch.rand(len(tokens), device=self.device) < rate
        hidden &= self._droppable[tokens]
        return sentences._replace(tokens=tokens.masked_fill(hidden, ids.unk))

    def _retrying(self, attempt: Callable[[], Result]) -> Result:
        """Try again with a smaller micro-batch if memory runs out, or without compiling."""
        while True:
            try:
                return attempt()
            except NmtError:
                raise
            except Exception as error:
                # torch wraps some of the compiler's errors, and lets others through as they are.
                cause = getattr(error, "inner_exception", error)
                if not is_out_of_memory(cause):
                    if not self._compiled:
                        raise
                    self._stop_compiling(cause)  # An error with another cause will come again.
                    continue
            self._halve_micro_batch()  # In the handler, its traceback would hold the activations.

    def _stop_compiling(self, error: Exception) -> None:
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        if self._must_compile:
            raise NmtError(
                f"torch.compile failed ({cause}). Use {option('compile', False)}."
            ) from error
        for layer in [*self.model.encoder, *self.model.decoder]:
            vars(layer).pop("forward", None)
        self._compiled, self._chunk = False, softmax_chunk
        self.reporter.warn(
            f"torch.compile failed ({cause}), so training goes on without it, more slowly. "
            "It needs a C compiler and Python's headers."
        )

    def _halve_micro_batch(self) -> None:
        if self.micro_tokens <= self._longest:
            raise NmtError(
                f"Not even one sentence pair at a time fits in the memory of {self.device}. Choose "
                f"a smaller {option('preset')}, or preprocess with a lower {option('max_length')}."
            )
        self.micro_tokens = -(-self.micro_tokens // 2)
        torch.cuda.empty_cache()
        self.reporter.warn(
            f"Out of memory: going on with {self.micro_tokens:,} tokens at a time. "
            "The batch of an update stays the same."
        )
