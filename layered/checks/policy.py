"""What a task may do and must do. Every path asks here, so that all of them agree."""

from functools import partial
from typing import Literal

from layered.checkout.tracking.changes import Watch
from layered.checks.runners.table import is_test_file
from layered.checks.wording import words_of
from layered.contracts.models import Task
from layered.contracts.units import seconds
from layered.settings.schema import Settings

MOST_RETURNS = 3  # Of an exam's unknown rows to an examiner, between two retries.


class Policy:
    def __init__(self, task: Task, settings: Settings) -> None:
        options = task.options
        # Otherwise its agent is read-only, and its worktree has no branch.
        self.may_write = may_write = _may_write(task)
        self.must_change_a_file = task.must_change_a_file
        # On a branch of its own, a task that may write is always committed.
        self.commits_in_place = may_write and settings.commit
        # The agents that get the task in turn, and the attempts of each.
        first = task.agent or settings.default_agent
        self.successors = tuple(name for name in settings.escalate if name != first)
        self.attempts = 1 if task.mode == "checks" else options.attempts or settings.attempts
        self.attempts_in_all = self.attempts * (1 + len(self.successors))
        self.timeout_s = seconds(options.timeout or "") or float(settings.timeout)
        self.named = words_of(" ".join([task.title, task.goal, task.background]))
        self.protect = (*settings.protect, *options.protect)
        # The project's checks, which it must not make worse.
        self.always = tuple(settings.checks.always) if may_write else ()
        # Its checks also run without its change.
        self.is_compared = may_write and settings.checks.proof != "off"
        self.may_change_tests = options.tests == "may-change"
        self.writes_tests_first = may_write and options.tests == "first"
        is_required = task.must_change_a_file and settings.checks.proof == "required"
        self.needs_proof = is_required and not self.writes_tests_first
        self.examination = _examination(task, settings)
        is_test = partial(is_test_file, added=tuple(settings.checks.tests))
        self.watch = Watch(self.protect, is_test if self.is_compared else None, self.named)

    @property
    def is_examined(self) -> bool:
        return self.examination == "tests"

    def attempts_left(self, used: int) -> int:
        return max(self.attempts - used, 0)


def _examination(task: Task, settings: Settings) -> Literal["tests", "whole", "criteria"] | None:
    """What another model judges: all by tests, all by reading, or only criteria by reading."""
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
