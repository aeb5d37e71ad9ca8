"""The training loop, the same on every rank."""

import time
from threading import Event

from nmt_cli.training.plan.job import Plan
from nmt_cli.training.plan.schedule import dropout_strength, learning_rate
from nmt_cli.training.run.supervisor import Supervisor
from nmt_cli.training.update.learner import Learner
from nmt_cli.training.update.process_group import ProcessGroup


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
