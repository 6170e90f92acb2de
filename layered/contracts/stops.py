"""Why work stops without a verdict. Code decides by the code; only people read the sentence."""

from typing import Literal

StopCode = Literal[
    "cancelled",
    "interrupted",
    "edited",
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
    "edited": "the task was edited",
    "waiting": "waiting for the guardian",
    "git_failed": "git failed",
    "setup_failed": "the worktree's setup failed",
    "guard_killed": "its guard was killed",
    "executor_died": "its executor died",
    "text_lost": "the approved text was lost",
    "branch_moved": "the branch moved during the merge",
    "for_a_worker": "it goes to a worker",
    "no_worker": "no worker can take it",
    "worker_stopped": "its worker was stopped",
    "worker_failed": "its worker failed",
    "lost_touch": "it lost touch",
    "strategist_away": "the strategist was away",
}

# After these the work starts again at once and spends no attempt, so only `state.retries`
# keeps it from looping.
FAULTS: frozenset[StopCode] = frozenset(
    ["guard_killed", "executor_died", "text_lost", "branch_moved", "not_taken", "lost_touch"]
)


def sentence(code: StopCode) -> str:
    return _SENTENCES.get(code, code.replace("_", " "))


class Stopped(Exception):
    """The work must stop without a verdict. `detail` replaces the code's usual sentence."""

    def __init__(self, code: StopCode, detail: str = "") -> None:
        super().__init__(detail or sentence(code))
        self.code: StopCode = code
