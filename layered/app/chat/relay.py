"""The whole loop between two chats: reads a reply, does its step, and gives the next message."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import NoReturn, Protocol

import msgspec

from layered.app.chat import applying, by_hand, pastes, seen
from layered.app.intake import importing, pasted_state
from layered.app.intake.submit import check_advice
from layered.app.panels.discussions import Discussions
from layered.app.views.diff import diff
from layered.app.views.narration import state_text
from layered.checks.agent_report import lines_labelled
from layered.checks.results import verification
from layered.contracts import discussion
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import Goal, Problem, Result, State, Status
from layered.contracts.phrases import phrase
from layered.contracts.plans.finding import find_tasks
from layered.contracts.reader import parse_state
from layered.contracts.replies import intents
from layered.contracts.replies.changes import FileChange, code_for_no_file, split_change
from layered.contracts.replies.coverage import left_out
from layered.contracts.replies.documents import Reply
from layered.contracts.replies.reports import find_report
from layered.contracts.words import word
from layered.errors import InvalidError, NeedsGuardian
from layered.git.repository import git_top
from layered.messages import _
from layered.panels.forum import Forum
from layered.panels.rounds import turn_prompt
from layered.state.entries import Entry
from layered.store import records
from layered.store.workspace import STATE, Workspace
from layered.strategic.session_state.state_view import mark
from layered.system.disk import digest

_MEMORY = "relay.json"
_LANE = 1


class Guardian(Protocol):
    """The person at the terminal. An answer is None where nobody can be asked."""

    def tell(self, text: str) -> None: ...
    def confirm(self, question: str) -> bool | None: ...
    def choose(self, names: list[str]) -> int | None: ...
    def status(self, why: str) -> Status | None: ...
    def goal(self) -> str | None: ...


class Message(msgspec.Struct):
    window: str  # `strategist`, `executor`, or a participant of a discussion.
    text: str


class _Memory(msgspec.Struct):
    inline: bool = False
    message: Message | None = None  # The last one,
    seq: int = 0  # which is due until the journal has gone beyond this line.
    read: str = ""  # The digest of the last reply that was used.


class _NoStep(Exception):
    """The reply leads to no step. The text says why."""


def _digest(text: str) -> str:
    return digest(" ".join(text.split()).encode(errors="replace"))


@dataclass(slots=True)
class Relay:
    ws: Workspace
    guardian: Guardian
    signals: Callable[[], AbstractContextManager[list[int]]]  # Those that come while checks run.
    inline: bool = False

    def step(self, text: str, *, inline: bool | None, is_clipboard: bool) -> Message | None:
        """Returns the next message, or None if it is for the guardian to write one."""
        ws = self.ws
        memory = msgspec.json.decode(ws.control.disk.data(_MEMORY) or b"{}", type=_Memory)
        self.inline = memory.inline if inline is None else inline
        last = memory.message if self.inline == memory.inline else None
        seen_as = _digest(text)
        is_known = not text.split() or (memory.message and seen_as == _digest(memory.message.text))
        # What was on the clipboard before the first message, or was used already, is no reply.
        is_stale = is_clipboard and (not memory.message or seen_as == memory.read)
        try:
            if is_known or is_stale:
                message: Message | None = self._due(last, memory.seq)
            elif message := self._take(text):
                memory.read = seen_as
        except _NoStep as why:
            self.guardian.tell(str(why))
            message, memory.read = None, seen_as
        memory.inline = self.inline
        if message:
            memory.message, memory.seq = message, ws.refresh().seq
        ws.control.disk.write(_MEMORY, msgspec.json.encode(memory))
        return message

    @property
    def _out(self) -> Entry | None:
        """The task that the executor has."""
        ledger = self.ws.refresh()
        return ledger.open.get(ledger.lane(_LANE).task or "")

    def _due(self, last: Message | None = None, seq: int = 0) -> Message:
        ws = self.ws
        with by_hand.leading(ws, _LANE) as leads:
            if self._out and by_hand.new_result(ws, _LANE):
                return self._judge(self._report(None))
            if not self._out and (turn := self._turn()):
                forum, name = turn
                return Message(name, pastes.clean(ws, turn_prompt(forum, forum.standing(), name)))
            if last and last.window in ("strategist", "executor") and seq == ws.ledger.seq:
                return last
            if self._out or ws.ledger.ready(None):
                entry = by_hand.hand_out(ws, _LANE, leads=leads)
                if entry.mode == "checks" or by_hand.new_result(ws, _LANE):
                    return self._judge(self._report(None))
                self.guardian.tell(_("{id} is handed out: {title}", id=entry.id, title=entry.title))
                text = pastes.for_executor(ws, _LANE, entry, inline=self.inline)
                return Message("executor", text)
        has_goal = parse_state(ws.disk.data(STATE) or b"").document.goals
        if not has_goal and not ws.ledger.ended and (goal := self.guardian.goal()):
            pasted_state.apply(ws, State(goals=[Goal(goal)]), [], only_shows=False)
        return Message("strategist", pastes.brief(ws, inline=self.inline))

    def _take(self, text: str) -> Message | None:
        reply, entry = Reply(text), self._out
        has_tasks = bool(reply.documents("task")) and not reply.documents("result")
        if (turn := self._turn()) and not has_tasks and discussion.read_reply(text).position:
            return self._opinion(*turn, text)
        if entry and not has_tasks:
            return self._result(entry, text)
        if reply.documents("result") and not reply.documents("task"):
            why = _("This is a result, and no task is handed out. Copy the strategist's reply.")
            raise _NoStep(why)
        choose = cache(lambda names: self.guardian.choose(list(names)))
        options = importing.Options(is_reply=True, choose=lambda names: choose(tuple(names)))
        found = find_tasks(text.encode(), _("the reply"), is_reply=True, choose=options.choose)
        if found.pieces or found.state:
            return self._tasks(text, options)
        return self._no_task(text)

    # The strategist's replies

    def _tasks(self, text: str, options: importing.Options) -> Message | None:
        ws, given = self.ws, [(text.encode(), _("the reply"))]
        preview = importing.import_files(ws, given, replace(options, only_shows=True))
        for line in [*preview.told, *preview.warnings, *check_advice(ws, preview.new)]:
            self.guardian.tell(line)
        is_plain = not any(
            ws.ledger.get(one.task.id or "") or one.needs_approval for one in preview.new
        )
        if not self._agrees(_("Queue this?"), if_nobody_is_there=is_plain):
            return None
        agreed = replace(options, may_replace=lambda entry: True, is_approved=True)
        importing.import_files(ws, given, agreed)
        return self._due()

    def _no_task(self, text: str) -> Message | None:
        ledger = self.ws.ledger
        if ledger.ready(None) and intents.wants_to_go_on(text):
            self._quote(text)
            return self._due() if self._agrees(_("Go on with the queue?")) else None
        if not ledger.open and intents.says_the_goal_is_met(text):
            self._quote(text)
            self._end()
        why = _("The reply holds no task. If the strategist asks something, answer it there.")
        if ledger.ready(None):
            why += "\n" + _("To go on with the queue: echo continue | layered relay")
        return self._files_asked_for("strategist", text, or_else=why)

    def _end(self) -> NoReturn:
        for entry in self.ws.ledger.last_ended():
            self.guardian.tell(f"{mark(entry, self.ws.language)} {entry.id} {entry.title}")
        why = _("The strategist says that the goal is met. `layered review` shows the work.")
        if not self.ws.settings.commit:
            why += " " + _("It is in your files, and is not committed.")
        raise _NoStep(why)

    # The executor's replies

    def _result(self, entry: Entry, text: str) -> Message | None:
        ws = self.ws
        changes: list[FileChange] = []
        try:
            Reply(text).require_whole(_("the reply"))
            changes, rest = split_change(text) if self.inline else ([], text)
            saw, reply = seen.load(ws, entry.id), digest(repr(changes).encode())
            is_new = changes and reply not in saw.applied
            contents = applying.worked_out(ws, changes, saw) if is_new else {}
        except InvalidError as error:
            return self._send_back(str(error), [change.path for change in changes])
        if not changes and not Reply(rest).documents("result") and not _has_a_status(rest, entry):
            why = _("The reply holds no report. If the executor asks something, answer it there.")
            return self._files_asked_for("executor", text, or_else=why)
        stray = code_for_no_file(rest) if self.inline else None
        if stray:
            problem = _("Line {line} begins code that names no file.", line=stray.number)
            if not self._agrees(_("{problem} Go on without it?", problem=problem)):
                return self._send_back(problem, [])
        if contents:
            self.guardian.tell(applying.as_a_diff(ws, contents))
            for name in applying.mostly_dropped(ws, contents):
                self.guardian.tell(_("Take care: this drops most of {name}.", name=name))
        report = self._report(rest.encode()) if rest.strip() else self._without_a_report()
        if stray:
            said = phrase("stray_code", report.language, detail=code(shorten(stray.text, 100)))
            report.problems.append(Problem(said, phrase("high", report.language)))
        if contents:
            if not self._agrees(_("Apply this change?"), if_nobody_is_there=False):
                return None
            applying.write(ws, entry.id, contents)
            saw.applied.append(reply)
            seen.save(ws, saw)
        elif self._lacks_its_code(entry, report):
            return self._send_back(_("the report says done, but the reply holds no change"), [])
        with by_hand.leading(ws, _LANE):
            return self._judge(report)

    def _without_a_report(self) -> Result:
        why = _("The reply holds a change, and no report.")
        if not (status := self.guardian.status(why)):
            raise NeedsGuardian(why, fix=_("run it in a terminal, or ask the executor for one"))
        return Result(language=self.ws.language, status=status)

    def _report(self, pasted: bytes | None) -> Result:
        guardian = self.guardian
        report = by_hand.read_reply(self.ws, _LANE, pasted, guardian.status, None, guardian.tell)
        if pasted or report.summary:
            status, summary = word(report.status or ""), shorten(report.summary, 300)
            guardian.tell(
                _("The executor reports {status}: {summary}", status=status, summary=summary)
            )
        for row in report.problems:
            guardian.tell(f"  ! {row.in_full}")
        for text in report.suggestions:
            guardian.tell(f"  → {text}")
        return report

    def _lacks_its_code(self, entry: Entry, report: Result) -> bool:
        ws = self.ws
        if not self.inline or report.status != "done" or lines_labelled("exception|例外", report):
            return False
        must_change = records.read(ws, entry.id).must_change_a_file
        return must_change and bool(git_top(ws.project)) and not diff(ws, entry)

    def _send_back(self, problem: str, paths: list[str]) -> Message:
        self.guardian.tell(problem)
        known = set(pastes.project_files(self.ws))
        names = [path for path in paths if path in known]
        return Message("executor", pastes.with_files(self.ws, names, self._out, problem))

    def _judge(self, report: Result) -> Message:
        ws = self.ws
        self.guardian.tell(_("Running the checks…"))
        with self.signals() as signals:
            judgement = by_hand.judge(ws, _LANE, report, lambda: bool(signals))
        if not judgement:
            raise NeedsGuardian(_("the checks did not end"), fix=_("see `layered status`"))
        entry = ws.entry(judgement.change.task.id or "")
        state = _("not done yet")
        if entry.status:
            state = state_text(entry.status, entry.grounds, entry.reason)
        self.guardian.tell(f"{entry.id}: {state}")
        for row in verification(judgement.change, judgement.verdict):
            self.guardian.tell(f"  {word(row.verdict)}: {row.criterion} ({row.evidence})")
        text = pastes.after_result(ws, _LANE, judgement, inline=self.inline)
        return Message("strategist" if entry.status else "executor", text)

    # A discussion

    def _turn(self) -> tuple[Forum, str] | None:
        """A discussion that waits for a participant who is no agent, and that participant."""
        for forum in reversed(Discussions.of(self.ws, with_home=False).all()[-5:]):
            standing = forum.standing()
            names = [name for name in standing.waiting if name not in self.ws.settings.agents]
            if standing.state == "open" and names:
                return forum, names[0]
        return None

    def _opinion(self, forum: Forum, name: str, text: str) -> Message | None:
        said = forum.respond(name, text, None, None, None)
        opinion = word(said.opinion or "")
        self.guardian.tell(f"{name}: {said.position} ({opinion}, {said.confidence})")
        standing = forum.settle()
        if self._turn():
            return self._due()
        self.guardian.tell(f"{forum.log.id}: {word(standing.state)}")
        if standing.end:
            self.guardian.tell(_("Decision: {decision}", decision=standing.end.decision))
        return None

    # For all

    def _agrees(self, question: str, *, if_nobody_is_there: bool = True) -> bool:
        answer = self.guardian.confirm(question)
        if answer is None and not if_nobody_is_there:
            raise NeedsGuardian(question, fix=_("run it in a terminal, or add --yes"))
        if answer is False:
            self.guardian.tell(_("Nothing of the reply is used. The chat must send another."))
        return answer is not False

    def _quote(self, text: str) -> None:
        """Only its wish is acted on, and it may hold more."""
        self.guardian.tell(_("The reply says: {text}", text=text.strip()))

    def _files_asked_for(self, window: str, text: str, *, or_else: str) -> Message:
        names = intents.files_asked_for(text, pastes.project_files(self.ws))
        if not self.inline or not names:
            for one in left_out(text, ()):
                self.guardian.tell(str(one))
            raise _NoStep(or_else)
        self._quote(text)
        listed = ", ".join(names)
        self.guardian.tell(_("It asks for these files, so they go to it: {names}", names=listed))
        return Message(window, pastes.with_files(self.ws, names, self._out))


def _has_a_status(text: str, entry: Entry) -> bool:
    parsed = find_report(text, entry.id)
    return bool(parsed.document.status or parsed.document.id or re.search("(?i)status|状态", text))
