"""The training loop, the same on every rank."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from threading import Event

import torch
from torch import Tensor

from nmt_cli.model.spinning import sharing_cores
from nmt_cli.store.training_record import Plan
from nmt_cli.training.plan.job import TrainingJob
from nmt_cli.training.plan.schedule import dropout_strength, learning_rate
from nmt_cli.training.run.monitor import Monitor
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.process_group import ProcessGroup
from nmt_cli.training.update.reducer import GradientReducer


def prepare_learner(job: TrainingJob, plan: Plan, learner: Learner, group: ProcessGroup) -> None:
    """Wait for every rank, copy the leader's state, then compile and size the micro-batch."""
    group.connect_devices(learner.device)
    group.copy_from_leader([learner.optimizer.weights, *learner.optimizer.state.values()])
    if job.compile or (job.compile is None and _compiling_pays(plan, learner.device)):
        learner.compile(required=bool(job.compile))
    with sharing_cores(learner.device):
        learner.find_micro_batch(group.size, job.micro_batch_tokens)


def _compiling_pays(plan: Plan, device: torch.device) -> bool:
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    # An open-ended run may be short, and each dropout rate of a ramp is compiled separately.
    if plan.open_ended or plan.recipe.dropout_ramp:
        return False
    steps, minutes = plan.recipe.max_steps or math.inf, plan.max_minutes or math.inf
    return steps >= 5000 and minutes >= 15 and find_spec("triton") is not None


def run_updates(
    plan: Plan,
    learner: Learner,
    group: ProcessGroup,
    step: int,
    leader: Monitor | None,
    stop: Event,
) -> bool:
    """Go on from `step`. Return False if `stop` was set, on any rank, before the end.

    Every rank draws the same batch and takes its own rows, which may be none. All decisions are
    summed over the group first, so no rank can skip or stop alone.
    """

    def halt() -> bool:
        return stop.is_set() or (leader is not None and leader.limits.seconds_left() == 0)

    timed = plan.max_minutes is not None or plan.open_ended  # Its last step is not known ahead.
    reducer = GradientReducer(learner.model, learner.optimizer.gradients, group)
    batches = learner.batches.starting_at(step)
    with sharing_cores(learner.device):
        while (progress := group.sum_numbers(leader.progress if leader else 0.0)[0]) < 1:
            start = time.monotonic()
            learner.regularize(dropout_strength(plan.recipe, step // len(learner.batches)))
            step += 1
            rows = next(batches)[group.rank :: group.size]
            seed = [plan.seed, step, group.rank]
            accumulate = partial(learner.accumulate, rows, seed, halt, reducer)
            if (sums := sum_over_ranks(accumulate, reducer, group, stop)) is None:
                return False  # The batch may be incomplete. Resuming does it again.
            loss, tokens = sums
            rate = learning_rate(plan.recipe, step, progress, timed)
            finite = learner.optimizer.step(rate, tokens)
            if leader:
                leader.after_update(loss, tokens, finite, rate, time.monotonic() - start)
    return True


def sum_over_ranks(
    accumulate: Callable[[], tuple[Tensor, int]],
    reducer: GradientReducer,
    group: ProcessGroup,
    stop: Event,
) -> tuple[Tensor, int] | None:
    """Compute a whole batch's gradient. Return its loss and tokens, or None if a rank stops."""
    while True:
        loss, own_tokens = accumulate()
        spoiled = not reducer.finish()  # Memory ran out after a part of the gradient was sent.
        stopped, repeat, tokens = group.sum_numbers(stop.is_set(), spoiled, own_tokens)
        if stopped:
            return None
        if not repeat:
            group.sum_tensor(loss)
            return loss, int(tokens)
