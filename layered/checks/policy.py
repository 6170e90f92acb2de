"""What a task may do and must do. Every path asks here, so that all of them agree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from layered.checks.runners.table import is_test_file
from layered.contracts.models import Task
from layered.contracts.units import seconds
from layered.settings.schema import Settings

MOST_RETURNS = 3  # Of an exam's unknown rows to an examiner, between two retries.


@dataclass(frozen=True, slots=True)
class Policy:
    may_write: bool  # Otherwise its agent is read-only, and its worktree has no branch.
    must_change_a_file: bool
    commits_in_place: bool  # On a branch of its own, a task that may write is always committed.
    attempts: int  # For each agent.
    successors: tuple[str, ...]  # The agents that get the task in turn.
    timeout_s: float
    protect: tuple[str, ...]
    always: tuple[str, ...]  # The project's checks, which it must not make worse.
    is_compared: bool  # Its checks also run without its change.
    needs_proof: bool
    may_change_tests: bool
    writes_tests_first: bool
    # What another model judges: all by tests, all by reading, or only criteria by reading.
    examination: Literal["tests", "whole", "criteria"] | None
    is_test: Callable[[str], bool] | None  # For a tracker, to follow ignored test files.

    @property
    def is_examined(self) -> bool:
        return self.examination == "tests"

    def attempts_left(self, used: int) -> int:
        return max(self.attempts - used, 0)

    @property
    def attempts_in_all(self) -> int:
        return self.attempts * (1 + len(self.successors))


def policy_for(task: Task, settings: Settings) -> Policy:
    may_write = _may_write(task)
    writes_tests_first = may_write and task.options.tests == "first"
    is_compared = may_write and settings.checks.proof != "off"
    return Policy(
        may_write=may_write,
        must_change_a_file=task.must_change_a_file,
        commits_in_place=may_write and settings.commit,
        attempts=1 if task.mode == "checks" else task.options.attempts or settings.attempts,
        timeout_s=seconds(task.options.timeout or "") or float(settings.timeout),
        protect=(*settings.protect, *task.options.protect),
        always=tuple(settings.checks.always) if may_write else (),
        is_compared=is_compared,
        writes_tests_first=writes_tests_first,
        successors=tuple(
            name for name in settings.escalate if name != (task.agent or settings.default_agent)
        ),
        needs_proof=task.must_change_a_file
        and settings.checks.proof == "required"
        and not writes_tests_first,
        may_change_tests=task.options.tests == "may-change",
        examination=_examination(task, settings),
        is_test=partial(is_test_file, added=tuple(settings.checks.tests)) if is_compared else None,
    )


def _examination(task: Task, settings: Settings) -> Literal["tests", "whole", "criteria"] | None:
    has_an_agent = settings.reviewer or settings.default_agent
    if _may_write(task) and has_an_agent and settings.review != "criteria":
        return "tests" if settings.review == "exam" else "whole"
    return "criteria" if settings.reviewer and not all(c.command for c in task.criteria) else None


def _may_write(task: Task) -> bool:
    if task.mode == "checks" or task.type == "verify":
        return False
    if task.type == "discussion":
        return task.mode == "solo"  # One agent alone may write its conclusion down.
    return True


def most_calls(settings: Settings) -> int:
    """The most calls that an examined task takes, if no conversation breaks and nobody steers it.

    An attempt has its work, a reminder to report, and the examiner's answer, which may be asked
    for twice. So may the answer of a second examiner, and each about rows that are given back.
    """
    return settings.attempts * (1 + len(settings.escalate)) * 4 + 2 + 2 * MOST_RETURNS
