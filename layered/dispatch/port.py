"""The port of a task that runs on this machine: its events and requests go to the workspace."""

import base64
import re
import time
from collections.abc import Callable

import msgspec

from layered.contracts.exam import SEALED
from layered.contracts.stops import StopCode, Stopped
from layered.contracts.wire import (
    Answer,
    Artifact,
    AttemptBegan,
    CallEnded,
    CriticalEvent,
    Event,
    Limited,
    Note,
    NoteHeard,
    Poll,
    Progress,
    Question,
    Role,
    stamped,
)
from layered.messages import N_, _
from layered.settings.schema import Budget
from layered.state import budget, retries
from layered.state.lines import Attempted, Called, Heard, Rested, Returned, Withdrawn
from layered.store import exams, requests
from layered.store.workspace import Workspace, record_path

_MOST_EVIDENCE = 40  # Files of one attempt.
_TICK_S = 0.05
_SAME_FAILURES = 3  # Tasks. One that fails alone is that task's trouble, not the agent's.


class LanePort:
    """Serves a lane's task or, with no lane, the planner of `task` ("" is the root's goal)."""

    def __init__(
        self,
        ws: Workspace,
        lane: int | None,
        interrupted: Callable[[], bool],
        task: str = "",
        *,
        is_landing: bool = False,
        is_a_strangers: bool = False,
    ) -> None:
        state = ws.ledger.lane(lane or 0)
        self._ws = ws
        self._lane = lane
        self._interrupted = interrupted
        self.task = state.task or task
        self.dispatch = state.dispatch
        self._is_landing = is_landing
        self._is_a_strangers = is_a_strangers
        self._aims = len(ws.ledger.aims)
        self._waited_s = 0.0
        self._waiting_since: float | None = None

    def emit(self, event: Event) -> None:
        match event:
            case Progress() | Poll() | CriticalEvent():
                self._ws.log(self.task, stamped(event))
            case Artifact() if event.name == SEALED:
                exams.seal(self._ws, self.task, event.text.encode(errors="replace"))
            case Artifact():
                name = record_path(self.task, event.name) if self.task else event.name
                data = event.text.encode(errors="replace")
                if not event.is_base64:
                    self._ws.disk.write(name, data)
                elif (
                    self.task and len(self._ws.disk.names(name.rpartition("/")[0])) < _MOST_EVIDENCE
                ):
                    self._ws.disk.write(name, base64.b64decode(data))
            case AttemptBegan():
                self._ws.record(Attempted(event.number, task=self.task), durable=False)
            case CallEnded():
                line = Returned(task=self.task, **msgspec.structs.asdict(event))
                self._ws.record(line, durable=False)
            case NoteHeard():
                self._ws.record(Heard(event.number, task=self.task), durable=False)
            case Limited():
                self._rest(event)

    def _rest(self, event: Limited) -> None:
        with self._ws.commit() as ledger:
            rest, now = ledger.rests.get(event.agent), time.time()
            until = retries.rest_until(now, event.until, rest.strikes if rest else 0)
            if rest and rest.until > now:  # Another lane has met the same trouble.
                until = max(rest.until, event.until or 0)
            self._ws.record(Rested(event.agent, until, event.is_outage, task=self.task))

    def resting(self) -> dict[str, float]:
        with self._ws.commit(exclusive=False) as ledger:
            return budget.resting(ledger, time.time())

    def notes(self) -> list[Note]:
        with self._ws.commit(exclusive=False) as ledger:
            entry = ledger.open.get(self.task)
            return list(entry.notes if entry else ledger.planner_notes)

    def ask(self, question: Question, *, wait: bool) -> Answer:
        request = requests.ask(self._ws, self.task or None, question)
        while wait:
            if reason := self.cancelled():
                raise Stopped(reason)
            if request.id not in self._ws.ledger.requests:
                if answer := self._ws.control.answer(request.id):
                    return answer
                request = requests.ask(self._ws, self.task or None, question)
            time.sleep(_TICK_S)
        raise Stopped("waiting")

    def offer(self, question: Question) -> str:
        return requests.ask(self._ws, self.task or None, question).id

    def answer_to(self, request_id: str) -> Answer | None:
        with self._ws.commit(exclusive=False) as ledger:
            return None if request_id in ledger.requests else self._ws.control.answer(request_id)

    def withdraw(self, request_id: str) -> None:
        with self._ws.commit() as ledger:
            if request_id in ledger.requests:
                self._ws.record(Withdrawn(request_id, task=self.task), durable=False)

    def reserve_call(self, agent: str, role: Role) -> None:
        with self._ws.commit() as ledger:
            if reason := self.cancelled():
                raise Stopped(reason)
            if spent := budget.exhausted(ledger, self._ws.settings, time.time()):
                raise Stopped("budget", spent)
            if role in ("work", "review", "exam", "plan") and (until := self.resting().get(agent)):
                self._ws.record(Rested(agent, until, task=self.task), durable=False)
                raise Stopped("resting", _("{agent} is resting", agent=agent))
            if self._ws.settings.sandbox.network is None and self._holds_a_strangers_text():
                cause = _("the network is open, and its task holds text that anybody could write")
                fix = _('set network = ["model", "packages"], or else "open", under [sandbox]')
                self.ask(Question.pause(agent, cause, fix, "setup"), wait=False)
            streak = ledger.streaks.get(agent)
            has_a_stand_in = role == "exam" and not self._ws.settings.reviewer
            if streak and len(streak.tasks) >= _SAME_FAILURES and not has_a_stand_in:
                text = N_("it failed in the same way on {count} tasks: {error}")
                cause = _(text, count=len(streak.tasks), error=streak.error)
                fix = _("mend its command or settings")
                self.ask(Question.pause(agent, cause, fix), wait=False)
            self._ws.record(
                Called(agent, role, task=self.task),
                durable=budget.in_force(ledger, self._ws.settings) != Budget(),
            )

    def _holds_a_strangers_text(self) -> bool:
        """Whether the task, or a goal above it, came from an issue or a review on a forge."""
        entry = self._ws.ledger.get(self.task)
        while entry and not re.search(r"#(issue|pull)-\d", entry.origin):
            entry = self._ws.ledger.get(entry.parent)
        return entry is not None or self._is_a_strangers

    def cancelled(self) -> StopCode | None:
        with self._ws.commit(exclusive=False) as ledger:
            state = ledger.lane(self._lane or 0)
            is_ours = state.task == self.task and state.dispatch == self.dispatch
            is_wanted = (
                (is_ours and not state.cancelling) if self._lane else self._is_still_wanted()
            )
            if not is_wanted:
                return "cancelled"
            if self._interrupted():
                return "interrupted"
            now = time.monotonic()
            if any(r.rules.agent_waits for r in ledger.requests_of(self.task)):
                self._waiting_since = self._waiting_since or now
                settings = self._ws.settings
                if settings.unattended or now - self._waiting_since >= settings.park_after:
                    return "waiting"
            elif self._waiting_since:
                self._waited_s = self.waited_s()
                self._waiting_since = None
            return None

    def _is_still_wanted(self) -> bool:
        """For work outside a lane: a landing, a round of planning, or the workspace's own."""
        ledger = self._ws.ledger
        if self._is_landing:
            return self.task in ledger.landing
        if not self.task:
            return len(ledger.aims) == self._aims  # A new goal takes the old one's place.
        return self.task in ledger.goals

    def waited_s(self) -> float:
        since = self._waiting_since
        return self._waited_s + (time.monotonic() - since if since else 0)
