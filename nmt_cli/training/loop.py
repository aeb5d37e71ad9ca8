"""The training loop, the same on every rank."""

import time
from threading import Event

from nmt_cli.training.learner import Learner
from nmt_cli.training.plan import Plan
from nmt_cli.training.schedule import dropout_strength, learning_rate
from nmt_cli.training.supervisor import Supervisor
from nmt_cli.training.team import Team


def run_updates(
    plan: Plan, learner: Learner, team: Team, step: int, leader: Supervisor | None, stop: Event
) -> bool:
    """Go on from `step`. Returns False if `stop` was set, on any rank, before the end.

    Every rank draws the same batch and takes its own rows, which may be none. All decisions are
    summed over the team first, so no rank can skip or stop alone.
    """

    def halt() -> bool:
        return stop.is_set() or (leader is not None and leader.limits.seconds_left() == 0)

    timed = plan.max_minutes is not None or plan.open_ended  # Its last step is not known ahead.
    batches = learner.batches.starting_at(step)
    while (progress := team.leaders(leader.progress if leader else 0.0)) < 1:
        start = time.monotonic()
        learner.regularize(dropout_strength(plan.recipe, step // len(learner.batches)))
        step += 1
        rows = next(batches)[team.rank :: team.size]
        loss, own_tokens = learner.accumulate(rows, [plan.seed, step, team.rank], halt)
        stopped, tokens = map(int, team.total(stop.is_set(), own_tokens))
        if stopped:  # The batch may be incomplete. Resuming does it again.
            return False
        team.add_up(learner.optimizer.gradients, loss)
        rate = learning_rate(plan.recipe, step, progress, timed)
        finite = learner.optimizer.step(rate, tokens)
        if leader:
            leader.after_update(loss, tokens, finite, rate, time.monotonic() - start)
    return True
