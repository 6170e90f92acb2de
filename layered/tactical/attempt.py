"""One dispatch of a task in the executor's hands: its tools, and how far it has come."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import partial

import msgspec

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.agents.prompts import CallHistory
from layered.agents.protocol import as_told
from layered.agents.turn import TaskBrief
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import NAME as TRAIL
from layered.checks.agent_report import is_present
from layered.checks.attempt import Judgement, judge_attempt
from layered.checks.change import Change
from layered.checks.policy import Policy
from layered.checks.proof.trials import Trials
from layered.checks.rules import Attempt, tracker_for
from layered.contracts.exam import Paper
from layered.contracts.markdown.text import fence
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Artifact, AttemptBegan, Note, NoteHeard, Progress, Usage
from layered.dispatch.memo import Memo
from layered.environment import Environment
from layered.messages import _
from layered.system.disk import digest
from layered.tactical.assignment import Assignment


class PanelFailed(Exception):
    """A collab or a discussion gave nothing to go on with. The argument says why."""


@dataclass
class Job:
    assignment: Assignment
    task: Task
    checkout: Checkout
    environment: Environment
    templates: Templates
    trials: Trials

    def __post_init__(self) -> None:
        assignment = self.assignment
        self.port = self.environment.port
        self.settings = self.environment.settings
        self.policy = Policy(self.task, self.settings)
        self.tracker = tracker_for(self.checkout, self.policy, self.settings, assignment.task_id)
        self.attempt = assignment.attempt
        self.trail = assignment.trail
        self.memo = self._memo()
        self._paper = assignment.paper
        self._history = CallHistory(
            list(assignment.answers),
            self.memo.denied,
            grants=list(assignment.grants),
            refused=self.memo.refused,
            costs=self.memo.costs,
        )
        self._saved: dict[str, bytes] = {}
        self._counted_at = self.active_s()
        if assignment.landing_feedback:
            self.memo.feedback = assignment.landing_feedback
            self.end_attempt()

    @property
    def caller(self) -> Caller:
        """Calls agents for the attempt that is under way."""
        commands = [*self.task.commands, *self.policy.always]
        inputs = [entry.path for entry in self.task.inputs]
        changed = [*self.trail.guarded, *self.assignment.tampered]
        protected = partial(self.tracker.read_only, changed)
        brief = TaskBrief(commands, inputs, protected, self.assignment.text)
        return Caller(replace(self.environment, attempt=self.attempt), brief, self._history)

    def change(self, report: Result | None = None, worker: str | None = None) -> Change:
        assignment = self.assignment
        return Change(
            task=self.task,
            text=assignment.text,
            policy=self.policy,
            said=self.memo.said,
            goal=assignment.background.goal,
            checkout=self.checkout,
            worker=worker,
            report=report,
            paper=self._paper,
            attempts_before=assignment.attempts_before,
            weakened=assignment.weakened,
            owed=assignment.owed,
            caller=self.caller,
            templates=self.templates,
            trials=self.trials,
        )

    def examine(self, report: Result | None, error: str = "", agent: str = "") -> Judgement:
        """Judge the attempt. `agent` did its work, unless only checks or a panel ran."""
        caller = self.caller
        attempt = Attempt(
            tracker=self.tracker,
            trail=self.trail,
            tampered=self.assignment.tampered,
            agent_error=error,
            was_cancelled=self.memo.was_cancelled,
            could_write=bool(agent) and not caller.enforces_read_only(agent),
            is_remote=bool(agent) and caller.agent_settings(agent).kind == "remote",
            written_by_panel=[] if error else self.memo.written,
        )
        judgement = judge_attempt(self.change(report, agent or None), attempt)
        self._paper = next(iter(judgement.verdict.evidence(Paper)), self._paper)
        return judgement

    def _memo(self) -> Memo:
        """The memo to go on from. An edit or a `retry` starts a new one, but changes count on."""
        memo, trail = self.assignment.memo, self.trail
        if not memo.working:
            self.tracker.end_for_stranger(trail)
        basis = f"{digest(self.assignment.text.encode())}/{self.assignment.attempts_before}"
        if memo.basis == basis:
            return memo
        self.tracker.forget_settings(trail)
        sessions = memo.sessions if self.assignment.is_redo else {}
        is_same_text = memo.basis.partition("/")[0] == basis.partition("/")[0]
        text, feedback = self.assignment.text, memo.feedback
        goes_on = memo.basis.partition("/")[2] == basis.partition("/")[2]
        if goes_on and memo.text:
            rows = list(unified_diff(memo.text.split("\n"), text.split("\n"), n=0, lineterm=""))
            edit = "\n".join(row for row in rows[2:] if not row.startswith("@@"))
            feedback = phrase("told.edited", "en", detail=fence(edit, "diff"))
        return Memo(
            basis,
            text,
            attempt=memo.attempt if goes_on else 0,
            report=memo.report if memo.lacks_only_evidence and is_same_text else None,
            sessions=sessions,
            said=memo.said,
            heard=memo.heard,
            feedback=feedback,
            costs=memo.costs,
        )

    @property
    def agent(self) -> str:
        in_turn = [self.task.agent or self.settings.default_agent, *self.policy.successors]
        return self.caller.available(in_turn[: self.memo.takeovers + 1][-1])

    @property
    def is_remote(self) -> bool:
        return self.caller.agent_settings(self.agent).kind == "remote"

    @property
    def usage(self) -> Usage:
        return sum(self._history.usages, self.assignment.usage)

    def report(self) -> Result | None:
        return msgspec.json.decode(self.memo.report, type=Result) if self.memo.report else None

    @property
    def attempts_used(self) -> int:
        """How many attempts of the agent that has the task count, with the one under way."""
        spared = self.assignment.attempts_before + self.assignment.conflicts
        spared += self._paper.attempts_given_back(self.assignment.attempts_before)
        return self.attempt - spared - self.memo.taken_over_at

    @property
    def has_successor(self) -> bool:
        return self.memo.takeovers < len(self.policy.successors)

    def hand_over(self, attempts_used: int) -> None:
        """Give the task to the next agent under `escalate`."""
        memo = self.memo
        memo.takeovers += 1
        memo.taken_over_at += attempts_used
        memo.last_failure = ""
        memo.sessions.pop(self.agent, None)
        self.port.emit(Progress("info", _("{agent} takes over", agent=self.agent)))

    def begin_attempt(self) -> None:
        """Start the next attempt, or go on with one that was parked or interrupted."""
        if not self.memo.attempt:
            self.memo.attempt = self.attempt + 1
            self.save()
        if self.attempt != self.memo.attempt:
            self.attempt = self.memo.attempt
            self.port.emit(AttemptBegan(self.attempt))

    def new_notes(self) -> list[Note]:
        return [note for note in self.port.notes() if note.number > self.memo.heard]

    def needs_a_call(self) -> bool:
        return bool(self.new_notes()) or (self.memo.report is None and not self.memo.error)

    def hear(self, note: Note) -> None:
        """Record that the agent has a note. Every later prompt repeats it."""
        self.port.emit(NoteHeard(note.number))
        self.memo.said.append(as_told(note))
        self.memo.heard = note.number
        self.save()

    def hear_new_notes(self) -> list[Note]:
        notes = self.new_notes()
        for note in notes:
            self.hear(note)
        return notes

    def end_attempt(self) -> None:
        self.memo.end_attempt()
        self._history.answers.clear()

    def monitor(self, models: list[Model], timeout_s: float) -> Monitor:
        usual_s = self.assignment.usual_s
        left_s = usual_s and usual_s - self.memo.duration_s
        board = Board(self.task.mode, "execution", timeout_s, models, expected_s=left_s)
        return Monitor(board, self.caller, self.templates, self.task.language)

    def panel(self) -> list[str]:
        named = self.task.options.agents or self.settings.panel or self.settings.agents
        names = list(dict.fromkeys(named))
        for name in names or [""]:
            self.caller.agent_settings(name or None)
        return names

    def reading_only(self, agents: list[str]) -> AbstractContextManager[None]:
        are_kept_from_writing = all(map(self.caller.enforces_read_only, agents))
        return self.tracker.noting(self.memo.written, is_needed=not are_kept_from_writing)

    def context(self) -> dict[str, object]:
        """What every prompt about the task is given. A missing input file is warned of."""
        folders = [self.checkout.folder, *filter(None, [self.checkout.workspace])]
        missing = [entry.path for entry in self.task.inputs if not is_present(entry.path, folders)]
        for path in missing:
            self.port.emit(Progress("warning", _("the input file {path} is missing", path=path)))
        return {
            "task": self.task,
            "task_text": self.assignment.text.strip(),
            "dependencies": self.assignment.dependencies,
            "background": self.assignment.background,
            "missing_inputs": missing,
        }

    def keep(self, name: str, text: str) -> None:
        self.port.emit(Artifact(f"attempts/{self.attempt}/{name}", text))

    def active_s(self) -> float:
        return time.monotonic() - self.port.waited_s()

    def save(self) -> None:
        now = self.active_s()
        self.memo.duration_s += now - self._counted_at
        self._counted_at = now
        states = {TRAIL: self.trail.encoded(), "memo.json": msgspec.json.encode(self.memo)}
        for name, data in states.items():
            if data != self._saved.get(name):
                self.port.emit(Artifact(name, data.decode()))
                self._saved[name] = data
