"""Some work, and what was asked of it. Every source of findings reads this, and none changes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Work
from layered.checks.edits import Edit, edits_in
from layered.checks.policy import Policy
from layered.checks.proof.trials import Trials
from layered.checks.proof.versions import VersionMaker
from layered.contracts.account import Account
from layered.contracts.exam import Paper
from layered.contracts.models import Result, Task
from layered.contracts.templates import Templates


@dataclass(frozen=True, kw_only=True)
class Change:
    # What was asked.
    task: Task
    text: str
    policy: Policy
    said: Sequence[str] = ()  # By the guardian, since. These words count as the task's own.
    goal: str = ""  # That the task is a step towards.
    is_goal: bool = False  # It is the work of a whole goal.
    # What was done.
    checkout: Checkout
    worker: str | None = None
    report: Result | None = None  # None in mode `checks`, and when the agent failed.
    account: Account = field(default_factory=Account)
    work: Work | None = None  # None where git did not see it.
    paths: Sequence[str] = ()
    fingerprint: str = ""  # It changes when the work does.
    is_like_scratch: bool = False  # Its tree holds nothing that a scratch tree lacks.
    # What came before.
    paper: Paper = field(default_factory=Paper)
    attempts_before: int = 0  # The last `retry`.
    weakened: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # By earlier tasks.
    owed: Sequence[str] = ()  # Tests that earlier tasks wrote first.
    # The means to look at it.
    caller: Caller
    templates: Templates
    trials: Trials

    @cached_property
    def maker(self) -> VersionMaker:
        assert self.work
        return VersionMaker(self.checkout, self.work, self.caller.settings)

    @cached_property
    def edits(self) -> list[Edit]:
        return edits_in(self.checkout.top, self.work, self.maker.is_test) if self.work else []
