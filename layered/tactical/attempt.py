"""One dispatch of a task in the executor's hands: its tools, and how far it has come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.checkout.changes import Trail
from layered.checks.examine import Examiner
from layered.checks.report import is_present
from layered.contracts.models import Result, Task
from layered.contracts.templates import Templates
from layered.contracts.units import seconds
from layered.contracts.wire import Artifact, AttemptBegan, Port, Progress, RequestKind, Usage
from layered.settings.schema import Settings
from layered.system.disk import digest
from layered.system.process import Supervisor
from layered.tactical.assignment import Assignment, Memo


class PanelFailed(Exception):
    """A collab or a discussion gave nothing to go on with. The argument says why."""


class Job:
    def __init__(
        self,
        assignment: Assignment,
        task: Task,
        folder: Path,
        port: Port,
        settings: Settings,
        templates: Templates,
        supervisor: Supervisor,
    ) -> None:
        self.assignment, self.task, self.folder = assignment, task, folder
        self.port, self.settings, self.templates = port, settings, templates
        self.attempt, self.trail = assignment.attempt, assignment.trail
        variables = {**assignment.variables, "LAYERED_TASK_ID": assignment.task_id}
        answers = list(assignment.answers)
        self.caller = Caller(settings, folder, port, supervisor, variables, task.commands, answers)
        workspace = Path(assignment.workspace) if assignment.workspace else None
        self.examiner = Examiner(
            task,
            assignment.text,
            self.caller,
            templates,
            workspace,
            self.trail,
            assignment.tampered,
        )
        self.examiner.tree.twin = Path(assignment.twin) if assignment.twin else None
        self.examiner.commits = (
            "first" if assignment.branch else "last" if settings.commit else None
        )
        self.memo = self._memo()
        if assignment.landing_failure:
            # On a new base, the work starts again from what is in the tree now.
            self.trail.originals, self.trail.guarded = {}, []
            self.memo.feedback = assignment.landing_failure
            self.end_attempt()
        self.caller.denied = self.memo.denied
        self._saved: dict[str, bytes] = {}
        self._counted_at = self._active_s()

    def _memo(self) -> Memo:
        """An edit or a `retry` starts a fresh conversation. Earlier changes still count."""
        memo, trail = self.assignment.memo, self.trail
        earlier = list(trail.originals)
        if trail.before and not memo.working:  # Noted for a stranger, who may never have come.
            for name in set(self.examiner.tree.end(trail)) - set(earlier):
                if name not in trail.guarded or self.examiner.tree.is_setting(name):
                    del trail.originals[name]
        basis = f"{digest(self.assignment.text.encode())}/{self.assignment.attempts_before}"
        if memo.basis == basis:
            return memo
        self.examiner.tree.end(trail)
        for name in filter(self.examiner.tree.is_setting, list(trail.originals)):
            del trail.originals[name]  # The guardian has seen that change and goes on with it.
        return Memo(basis, feedback=memo.feedback, said=memo.said)

    @property
    def agent(self) -> str:
        name = self.caller.available(self.task.agent or self.settings.default_agent)
        self.caller.agent_settings(name)
        return name or ""

    @property
    def is_remote(self) -> bool:
        return self.caller.agent_settings(self.agent).kind == "remote"

    @property
    def read_only(self) -> bool:
        return self.task.type == "verify"

    @property
    def timeout_s(self) -> float:
        return seconds(self.task.options.timeout or "") or float(self.settings.timeout)

    @property
    def usage(self) -> Usage:
        return sum(self.caller.usages, self.assignment.usage)

    def report(self) -> Result | None:
        return msgspec.json.decode(self.memo.report, type=Result) if self.memo.report else None

    def begin_attempt(self) -> None:
        """An attempt that was parked or interrupted goes on under its number."""
        if not self.memo.attempt:
            self.memo.attempt = self.attempt + 1
            self.save()
        if self.attempt != self.memo.attempt:
            self.attempt = self.memo.attempt
            self.port.emit(AttemptBegan(self.attempt))
        self.caller.variables["LAYERED_ATTEMPT"] = str(self.attempt)

    def answer(self, kind: RequestKind, subject: str) -> str | None:
        """The option that the guardian chose while the task waited."""
        given = (
            a
            for a in self.assignment.answers
            if (a.request.kind, a.request.subject) == (kind, subject)
        )
        return next((answer.option for answer in given), None)

    def end_attempt(self) -> None:
        self.memo.end_attempt()
        self.caller.answers.clear()

    def monitor(self, models: list[Model], stage: str, timeout_s: float) -> Monitor:
        usual_s = self.assignment.usual_s
        left_s = usual_s and usual_s - self.memo.duration_s
        board = Board(self.task.mode, stage, timeout_s, models, expected_s=left_s)
        return Monitor(
            board, self.caller, self.templates, self.assignment.task_id, self.task.language
        )

    def panel(self) -> list[str]:
        names = list(
            dict.fromkeys(self.task.options.agents or self.settings.panel or self.settings.agents)
        )
        for name in names or [""]:
            self.caller.agent_settings(name or None)
        return names

    @contextmanager
    def reading_only(self, agents: list[str]) -> Iterator[None]:
        """Note what is changed meanwhile, if one of these agents cannot be held to reading."""
        trail, tree = Trail(), self.examiner.tree
        if not all(map(self.examiner.enforces_read_only, agents)):
            tree.begin(trail)
        try:
            yield
        finally:
            self.memo.written += tree.end(trail)

    def missing_inputs(self) -> list[str]:
        folders = [self.folder, *map(Path, filter(None, [self.assignment.workspace]))]
        missing = [entry.path for entry in self.task.inputs if not is_present(entry.path, folders)]
        for path in missing:
            self.port.emit(Progress("warning", f"the input file {path} is missing"))
        return missing

    def context(self) -> dict[str, object]:
        """What every prompt about the task is given."""
        return {
            "task": self.task,
            "task_text": self.assignment.text.strip(),
            "dependencies": self.assignment.dependencies,
            "missing_inputs": self.missing_inputs(),
        }

    def keep(self, name: str, text: str) -> None:
        self.port.emit(Artifact(f"attempts/{self.attempt}/{name}", text))

    def _active_s(self) -> float:
        return time.monotonic() - self.port.waited_s()

    def save(self) -> None:
        now = self._active_s()
        self.memo.duration_s += now - self._counted_at
        self._counted_at = now
        for name, state in ("trail.json", self.trail), ("memo.json", self.memo):
            if (data := msgspec.json.encode(state)) != self._saved.get(name):
                self.port.emit(Artifact(name, data.decode()))
                self._saved[name] = data
