"""Gathers the facts for a verdict, once the agent's processes are gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from layered.agents.caller import Caller
from layered.checkout.changes import ChangeTracker, Trail
from layered.checkout.committing import commit
from layered.checks.commands import run_check
from layered.checks.report import missing_outputs
from layered.checks.review import review
from layered.checks.verdict import Facts, Judgement, judge
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Artifact, Progress


@dataclass
class Examiner:
    task: Task
    task_text: str
    caller: Caller
    templates: Templates
    workspace: Path | None
    trail: Trail
    tampered: dict[str, str]  # Protected files that earlier tasks changed, as they were before.
    # In a worktree the work is committed before the checks; in place, only once it is done.
    commits: Literal["first", "last"] | None = None
    works_elsewhere: bool = False  # Then no change here does not mean that there was none.

    def __post_init__(self) -> None:
        protect = [*self.caller.settings.protect, *self.task.options.protect]
        self.caller.inputs = [entry.path for entry in self.task.inputs]
        self.tree = ChangeTracker(self.caller.folder, self.workspace, protect)

    def enforces_read_only(self, agent: str) -> bool:
        """Whether the agent's own program enforces read-only. Others are checked afterwards."""
        return self.caller.agent_settings(agent).kind not in ("command", "acp", "remote")

    def examine(
        self,
        attempt: int,
        report: Result | None,
        error: str = "",
        *,
        read_only: bool = False,
        written: Sequence[str] = (),
    ) -> Judgement:
        """`read_only`: any change is against the rules. `written`: these were, earlier."""
        facts = Facts(self.task, report, error, changes=self.tree.changes(self.trail))
        changed = facts.changes.paths or []
        if self.works_elsewhere and not changed:
            facts.changes.paths = None
        facts.written_read_only = [*written, *(changed if read_only else [])]
        if self.commits == "first" and not facts.written_read_only:
            self._commit(facts)
        if error:
            return judge(facts)
        if report:
            folders = [self.caller.folder, *filter(None, [self.workspace])]
            absolute = [str(self.tree.top / name) for name in changed]
            facts.missing = missing_outputs(report, folders, absolute)
        facts.tampered = (self.tree.changes(Trail(self.tampered, list(self.tampered)))).protected
        for name in facts.tampered:
            self.caller.port.emit(Progress("warning", phrase("tampered", "en", detail=name)))
        record = f"attempts/{attempt}"
        for number, command in enumerate(dict.fromkeys(self.task.commands), 1):
            run = facts.checks[command] = run_check(self.caller, command)
            text = f"$ {self.caller.clean(command)}\n{run.output}\n[exit {run.code}]\n"
            self.caller.port.emit(Artifact(f"{record}/check-{number}.txt", text))
        if judge(facts).status == "done":  # A review costs money, so it comes last.
            self._review(facts, record)
        if self.commits == "last" and judge(facts).status == "done":
            self._commit(facts)
        return judge(facts)

    def _commit(self, facts: Facts) -> None:
        if paths := self.tree.committable(facts.changes):
            message, alone = f"{self.task.title}\n\nTask: {self.task.id}", self.commits == "first"
            if rejection := commit(self.caller, self.tree.top, paths, message, alone=alone):
                facts.checks[rejection.command] = rejection

    def _review(self, facts: Facts, record: str) -> None:
        reviewer = self.caller.settings.reviewer
        criteria = list(dict.fromkeys(c.text for c in self.task.criteria if not c.command))
        if not reviewer or not criteria:
            return
        own = Trail()
        self.caller.inputs += [str(self.tree.top / name) for name in facts.changes.paths or []]
        if not self.enforces_read_only(reviewer):
            self.tree.begin(own)
        facts.findings, facts.review_problem = review(
            self.caller,
            self.templates,
            criteria,
            record,
            task_text=self.task_text,
            summary=facts.report.summary if facts.report else "",
            changed=facts.changes.paths or [],
        )
        facts.written_read_only += self.tree.end(own)
