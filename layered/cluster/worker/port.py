"""The port of a task on a worker: what the core says and asks goes to the strategist by letter."""

import itertools
import threading
import time
from collections.abc import Callable

from layered.cluster.coordinator.transfer import PROGRESS_FILES
from layered.cluster.mailbox import Letter, Mailbox
from layered.cluster.messages import News, Offer, Order, Outcome, Reservation, Up, Withdrawal
from layered.contracts.exam import SEALED
from layered.contracts.stops import StopCode, Stopped
from layered.contracts.wire import (
    Answer,
    Artifact,
    Event,
    Limited,
    Note,
    Poll,
    Progress,
    Question,
    Role,
)
from layered.messages import _

# A history may hold 10,000 signals and 50 MB, so a long or loud task reports less and less.
_LETTERS_PER_SECOND_OF_DELAY = 200
_MOST_BYTES = 20 << 20
_PATIENCE_S = 600  # For a strategist that is away, beyond `park_after`.


class WorkerPort:
    """Sends a task's events and questions to the strategist, and receives the answers.

    `why_stop` gives this machine's reasons to stop, and `is_lost` says that nobody listens any
    more.
    """

    def __init__(
        self,
        open_mailbox: Callable[[Callable[[Letter | None], None]], Mailbox],
        why_stop: Callable[[], StopCode | None],
        is_lost: Callable[[], bool],
    ) -> None:
        self._why_stop = why_stop
        self._is_lost = is_lost
        self._changed = threading.Condition()
        self._sending = threading.RLock()
        self._numbers = itertools.count(1)
        self._outbox: list[Up] = []
        self._order: Order | None = None
        self._news = News()  # All of them so far, in one.
        self._awaited: set[int] = set()
        self._waited_s = self._waiting_since = self._sent_at = 0.0
        self._is_over = self._is_muted = False
        self.progress: dict[str, str] = {}
        self.mailbox = open_mailbox(self._receive)

    @property
    def is_lost(self) -> bool:
        return self._is_over or self._is_lost()

    def _receive(self, letter: Letter | None) -> None:
        with self._changed:
            self._is_over = letter is None
            for message in letter or []:
                if isinstance(message, Order):
                    self._order = message
                elif isinstance(message, News):
                    news = self._news
                    news.stop = news.stop or message.stop
                    news.resting = message.resting
                    news.notes = message.notes
                    news.closed |= message.closed
                    news.refusals = message.refusals | news.refusals
                    self._await(self._awaited - {*message.closed, *message.refusals})
            self._changed.notify_all()

    def _await(self, numbers: set[int]) -> None:
        self._waited_s = self.waited_s()
        self._waiting_since = time.monotonic()
        self._awaited = numbers

    def _wait_for(self, has_come: Callable[[], object], patience_s: float = float("inf")) -> None:
        self.flush()
        deadline = time.monotonic() + patience_s
        with self._changed:
            while not has_come():
                if reason := self.cancelled():
                    raise Stopped(reason)
                if time.monotonic() > deadline:
                    raise Stopped("strategist_away")
                self._changed.wait(0.1)

    def order(self, patience_s: float) -> Order:
        self._wait_for(lambda: self._order and not self._why_stop(), patience_s)
        assert self._order
        return self._order

    def _post(self, message: Up, *, awaits: int = 0) -> None:
        with self._changed:
            self._outbox.append(message)
            if awaits:
                self._await({*self._awaited, awaits})

    def flush(self) -> None:
        with self._sending:
            with self._changed:
                letter = self._outbox
                self._outbox = []
            if letter and not self.is_lost:
                self._is_over |= not self.mailbox.send(letter, lambda: self.is_lost)
                self._sent_at = time.monotonic()

    def flush_if_due(self) -> None:
        delay_s = max(0.5, self.mailbox.sent_parts / _LETTERS_PER_SECOND_OF_DELAY)
        if time.monotonic() - self._sent_at >= delay_s:
            self.flush()

    def conclude(self, outcome: Outcome) -> None:
        outcome.is_leaving = bool(self._why_stop())
        with self._sending:  # So that nothing can follow it in its letter.
            self._post(outcome)
            self.flush()
            self._is_over = True

    # The core's port

    def emit(self, event: Event) -> None:
        if isinstance(event, Artifact):
            event.text = event.text.encode(errors="replace").decode()
            if event.name in PROGRESS_FILES:
                self.progress[event.name] = event.text
                return
        if isinstance(event, Limited) and event.until:  # The strategist's word of it comes later.
            self._news.resting = self._news.resting | {event.agent: event.until}
        is_exam = isinstance(event, Artifact) and event.name == SEALED  # Its landing needs it.
        is_optional = isinstance(event, Progress | Poll | Artifact) and not is_exam
        if not is_optional or self.mailbox.sent_bytes <= _MOST_BYTES:
            self._post(event)
        elif not self._is_muted:
            self._is_muted = True
            self._post(Progress("warning", _("there is too much output; the rest is not kept")))

    def offer(self, question: Question) -> str:
        number = next(self._numbers)
        self._post(Offer(number, question), awaits=number if question.rules.agent_waits else 0)
        return str(number)

    def ask(self, question: Question, *, wait: bool) -> Answer:
        number = self.offer(question)
        if not wait:
            raise Stopped("waiting")
        self._wait_for(lambda: int(number) in self._news.closed)
        return self.answer_to(number) or self.ask(question, wait=True)

    def answer_to(self, request_id: str) -> Answer | None:
        return self._news.closed.get(int(request_id))

    def withdraw(self, request_id: str) -> None:
        self._post(Withdrawal(int(request_id)))

    def reserve_call(self, agent: str, role: Role) -> None:
        """Wait until the strategist grants an agent call, so the budget holds while it is away."""
        number = next(self._numbers)
        self._post(Reservation(number, agent, role), awaits=number)
        self._wait_for(lambda: number in self._news.refusals)
        if refusal := self._news.refusals[number]:
            raise Stopped("refused", refusal)

    def cancelled(self) -> StopCode | None:
        patience_s = _PATIENCE_S + (self._order.settings.park_after if self._order else 0)
        if self._awaited and time.monotonic() - self._waiting_since > patience_s:
            return "strategist_away"
        return "lost_touch" if self.is_lost else self._news.stop or self._why_stop()

    def notes(self) -> list[Note]:
        return self._news.notes

    def resting(self) -> dict[str, float]:
        return self._news.resting

    def waited_s(self) -> float:
        with self._changed:
            if not self._awaited:
                return self._waited_s
            return self._waited_s + time.monotonic() - self._waiting_since
