"""What a task may do and must do. Every path asks here, so that all of them agree."""

from dataclasses import dataclass

from layered.contracts.models import Task
from layered.contracts.units import seconds
from layered.settings.schema import Settings


@dataclass(frozen=True, slots=True)
class Policy:
    may_write: bool  # Otherwise its agent is read-only, and its worktree has no branch.
    must_change_a_file: bool
    commits_in_place: bool  # On a branch of its own, a task that may write is always committed.
    attempts: int
    timeout_s: float
    protect: tuple[str, ...]

    def attempts_left(self, used: int) -> int:
        return max(self.attempts - used, 0)


def policy_for(task: Task, settings: Settings) -> Policy:
    may_write = _may_write(task)
    return Policy(
        may_write=may_write,
        must_change_a_file=task.must_change_a_file,
        commits_in_place=may_write and settings.commit,
        attempts=1 if task.mode == "checks" else task.options.attempts or settings.attempts,
        timeout_s=seconds(task.options.timeout or "") or float(settings.timeout),
        protect=(*settings.protect, *task.options.protect),
    )


def _may_write(task: Task) -> bool:
    if task.mode == "checks" or task.type == "verify":
        return False
    if task.type == "discussion":
        return task.mode == "solo"  # One agent alone may write its conclusion down.
    return True
