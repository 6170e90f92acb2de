"""Why work stops without a verdict. Code decides by the code; only people read the sentence."""

from typing import Literal

from layered.contracts.words import word
from layered.messages import N_

StopCode = Literal[
    "cancelled",
    "interrupted",
    "edited",
    "told",
    "waiting",
    "budget",
    "resting",
    "git_failed",
    "setup_failed",
    "worktree_lost",
    "guard_killed",
    "executor_died",
    "text_lost",
    "branch_moved",
    "for_a_worker",
    "no_worker",
    "not_taken",
    "refused",
    "worker_stopped",
    "worker_failed",
    "worker_lost",
    "lost_touch",
    "strategist_away",
]

_SENTENCES: dict[StopCode, str] = {
    "edited": N_("the task was edited"),
    "told": N_("the guardian has a note for it"),
    "waiting": N_("waiting for the guardian"),
    "git_failed": N_("git failed"),
    "setup_failed": N_("the worktree's setup failed"),
    "guard_killed": N_("its guard was killed"),
    "executor_died": N_("its executor died"),
    "text_lost": N_("the approved text was lost"),
    "branch_moved": N_("the branch moved during the merge"),
    "for_a_worker": N_("it goes to a worker"),
    "no_worker": N_("no worker can take it"),
    "worker_stopped": N_("its worker was stopped"),
    "worker_failed": N_("its worker failed"),
    "lost_touch": N_("it lost touch"),
    "strategist_away": N_("the strategist was away"),
}

# After these the work starts again at once and spends no attempt, so only `state.retries`
# keeps it from looping.
FAULTS: frozenset[StopCode] = frozenset(
    ["guard_killed", "executor_died", "text_lost", "branch_moved", "not_taken", "lost_touch"]
)


def sentence(code: StopCode) -> str:
    return word(_SENTENCES.get(code, code))


class Stopped(Exception):
    """The work must stop without a verdict. `detail` replaces the code's usual sentence."""

    def __init__(self, code: StopCode, detail: str = "") -> None:
        super().__init__(detail or sentence(code))
        self.code: StopCode = code
