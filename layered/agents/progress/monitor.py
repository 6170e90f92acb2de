"""Reports on the agents of a task as they work, and warns of one that has gone silent."""

import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Literal

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model, ModelStatus, bar
from layered.agents.protocol import CANCELLED, Call, Failure, Reply
from layered.contracts.models import Language
from layered.contracts.phrases import phrase
from layered.contracts.replies.reports import find_findings
from layered.contracts.request_kinds import RequestKind
from layered.contracts.templates import Templates
from layered.contracts.units import spoken
from layered.contracts.wire import CriticalEvent, Poll, Question, ReportKind
from layered.messages import _

_ENDINGS: dict[str, tuple[ReportKind, str]] = {
    "SUCCESS": ("complete", "completed"),
    "DEGRADED": ("degraded", "degraded"),
    "FAILED": ("failed", "failed"),
}
_FAILURES: dict[str, ModelStatus] = {"timeout": "timeout", "cancelled": "cancelled"}
_HEARTBEAT_S = 10  # Between two checks, unless a short threshold needs them more often.


def gist(model: Model) -> str:
    return find_findings(model.output[:20_000]).summary or model.output


@dataclasses.dataclass
class Monitor:
    """Keeps a board up to date from the agents' threads. `close` withdraws its warnings."""

    board: Board
    caller: Caller
    templates: Templates
    language: Language
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._port = self.caller.port
        self._settings = self.caller.settings.progress
        self._zero = self.clock() - self._port.waited_s()
        self._checked_at = self._reported_at = 0.0
        self._lock = threading.RLock()
        self._heard: dict[str, float] = {}
        self._warnings: dict[str, str] = {}  # The open request of each slow model.
        self.cancelled: set[str] = set()

    def close(self) -> None:
        for name in list(self._warnings):
            self._withdraw(name)

    @property
    def now(self) -> float:
        return self.clock() - self._port.waited_s() - self._zero

    def silent_s(self, name: str) -> float:
        return self.now - self._heard.get(name, self.now)

    def call(self, call: Call, superseded: Callable[[], bool] = lambda: False) -> Reply:
        def tick(silent_s: float) -> None:
            self.tick(call.agent, silent_s)
            if superseded():
                raise Failure("cancelled", _("its other try answered"))
            if call.agent in self.cancelled:
                raise Failure("cancelled", _(CANCELLED))

        self.begin(call.agent)
        return self.caller.call(dataclasses.replace(call, on_tick=tick))

    def begin(self, *names: str) -> None:
        with self._lock:
            before = self.board.state
            for name in names:
                self.board.start(name, self.now)
                self._heard.setdefault(name, self.now)
            if before == "INIT":
                self._critical("state_changed", "INIT -> RUNNING")
                self._report("running", "event")

    def tick(self, name: str, silent_s: float) -> None:
        with self._lock:
            now, threshold_s = self.now, self._settings.warning_threshold / 1000
            self._heard[name] = max(self._heard[name], now - silent_s)
            self._take_answer(name)
            model = self.board.model(name)
            if model.status == "slow" and self.silent_s(name) < threshold_s:
                model.status = "running"
                self._withdraw(name)
                self._report("running", "heartbeat")
            if now - self._checked_at >= min(_HEARTBEAT_S, threshold_s / 2):
                self._checked_at = now
                for model in self.board.models:
                    if model.status == "running" and self.silent_s(model.name) >= threshold_s:
                        self._warn(model)
            if now - self._reported_at >= self._settings.progress_interval / 1000:
                self._reported_at = now
                self._report("running", "timer")

    def _warn(self, model: Model) -> None:
        model.status = "slow"
        self._report("slow", "heartbeat", model)
        if self.caller.settings.unattended:
            return
        options = ["wait", "cancel"]
        if len(self.board.models) > 1:
            options.append("cancel-all")
        question = self.question("slow", self.message("slow", model), options, model.name)
        self._warnings[model.name] = self._port.offer(question)

    def question(
        self, kind: RequestKind, message: str, options: list[str], subject: str
    ) -> Question:
        labels = [phrase(f"option.{option}", self.language, name=subject) for option in options]
        return Question(kind=kind, message=message, options=options, labels=labels, subject=subject)

    def _take_answer(self, name: str) -> None:
        if name in self._warnings and (answer := self._port.answer_to(self._warnings[name])):
            del self._warnings[name]
            self._report("running", "event", response=answer.option)
            if answer.option != "wait":
                everyone = (model.name for model in self.board.models)
                self.cancelled.update(everyone if answer.option == "cancel-all" else [name])

    def _withdraw(self, name: str) -> None:
        if request_id := self._warnings.pop(name, None):
            self._port.withdraw(request_id)

    def finish(self, name: str, reply: Reply) -> None:
        status: ModelStatus = "done"
        if reply.failure:
            status = _FAILURES.get(reply.failure.kind, "failed")
        with self._lock:
            board = self.board
            model = self.board.model(name)
            self._withdraw(name)
            board.end(name, status, self.now)
            model.session_id = reply.session.id if reply.session else None
            model.output = "" if reply.failure else reply.text
            model.error = reply.failure.message if reply.failure else None
            event = "model_completed" if status == "done" else "model_failed"
            self._critical(event, f"{name}: {model.error or 'done'}", model)
            if board.state == "RUNNING":
                self._report("model_done" if status == "done" else "running", "event", model)
            else:
                self._critical("state_changed", f"RUNNING -> {board.state}")
                self._critical(_ENDINGS[board.state][1], board.reason("en") or board.state)
                self._report(_ENDINGS[board.state][0], "event")

    def _critical(self, event: str, message: str, model: Model | None = None) -> None:
        board = self.board
        model = model or (board.models[0] if len(board.models) == 1 else None)
        self._port.emit(
            CriticalEvent(
                task_id=self.caller.environment.task_id,
                backend=model.name if model else "both",
                session_id=model.session_id if model else None,
                duration_ms=round(self.now * 1000),
                degraded_reason=board.reason(self.language) if board.state == "DEGRADED" else None,
                event=event,
                message=message,
            )
        )

    def message(self, kind: ReportKind, model: Model | None = None) -> str:
        board = self.board
        now = self.now if board.state == "RUNNING" else board.duration_s
        return self.templates.render(
            f"progress/{kind}.{self.language}",
            board=board,
            model=model,
            now=now,
            language=self.language,
            bar=bar(board.percent),  # For users' own templates.
            silent_s=self.silent_s(model.name) if model else 0,
            gist=gist,
            asks=board.mode == "collab" and self.caller.settings.on_degraded == "ask",
        ).strip()

    def _report(
        self,
        kind: ReportKind,
        trigger: Literal["timer", "event", "heartbeat"],
        model: Model | None = None,
        response: str | None = None,
    ) -> None:
        if not self._settings.progress_callback:
            return
        board, now = self.board, self.now
        parts = [f"{m.name} {phrase(f'model.{m.status}', self.language)}" for m in board.models]
        summary = f"{spoken(int(now))} · {' · '.join(parts)}"
        message = self.message(kind, model)
        self._port.emit(Poll(kind, trigger, summary, message, board.percent, response))
