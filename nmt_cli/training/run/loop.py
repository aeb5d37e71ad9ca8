"""The training loop, the same on every rank."""

import math
import time
from importlib.util import find_spec
from threading import Event

import torch

from nmt_cli.training.plan.job import Job, Plan
from nmt_cli.training.plan.schedule import dropout_strength, learning_rate
from nmt_cli.training.run.supervisor import Supervisor
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.process_group import ProcessGroup


def prepare_learner(job: Job, plan: Plan, learner: Learner, group: ProcessGroup) -> None:
    """Give every rank the leader's state, then compile and size the micro-batch."""
    group.copy_from_leader([learner.optimizer.weights, *learner.optimizer.state.values()])
    if job.compile or (job.compile is None and _compiling_pays(plan, learner.device)):
        learner.compile()
    learner.find_micro_batch(group.size, job.micro_batch_tokens)


def _compiling_pays(plan: Plan, device: torch.device) -> bool:
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    if plan.open_ended or plan.recipe.dropout_ramp:  # It may be short, or compile for each rate.
        return False
    steps, minutes = plan.recipe.max_steps or math.inf, plan.max_minutes or math.inf
    return steps >= 5000 and minutes >= 15 and find_spec("triton") is not None


def run_updates(
    plan: Plan,
    learner: Learner,
    group: ProcessGroup,
    step: int,
    leader: Supervisor | None,
    stop: Event,
) -> bool:
    """Go on from `step`. Returns False if `stop` was set, on any rank, before the end.

    Every rank draws the same batch and takes its own rows, which may be none. All decisions are
    summed over the group first, so no rank can skip or stop alone.
    """

    def halt() -> bool:
        return stop.is_set() or (leader is not None and leader.limits.seconds_left() == 0)

    timed = plan.max_minutes is not None or plan.open_ended  # Its last step is not known ahead.
    batches = learner.batches.starting_at(step)
    while (progress := group.leaders(leader.progress if leader else 0.0)) < 1:
        start = time.monotonic()
        learner.regularize(dropout_strength(plan.recipe, step // len(learner.batches)))
        step += 1
        rows = next(batches)[group.rank :: group.size]
        loss, own_tokens = learner.accumulate(rows, [plan.seed, step, group.rank], halt)
        stopped, tokens = map(int, group.total(stop.is_set(), own_tokens))
        if stopped:  # The batch may be incomplete. Resuming does it again.
            return False
        group.add_up(learner.optimizer.gradients, loss)
        rate = learning_rate(plan.recipe, step, progress, timed)
        finite = learner.optimizer.step(rate, tokens)
        if leader:
            leader.after_update(loss, tokens, finite, rate, time.monotonic() - start)
    return True
