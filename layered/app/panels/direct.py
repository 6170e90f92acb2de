"""Calls agents with no task and no lane, for `collab` and `discuss` on their own."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from layered.agents.caller import Caller
from layered.app.notify.notifiers import Notifiers
from layered.app.requests import Answering, choose
from layered.checkout.checkout import Checkout
from layered.contracts.stops import StopCode, Stopped
from layered.contracts.templates import Templates, shipped
from layered.contracts.wire import (
    Answer,
    CallEnded,
    CriticalEvent,
    Event,
    Note,
    Poll,
    Progress,
    Question,
    Request,
    Role,
    stamped,
)
from layered.environment import depth
from layered.errors import LayeredError, NeedsGuardian
from layered.messages import _
from layered.settings.schema import KNOWN_AGENTS, Settings
from layered.state import budget
from layered.state.lines import Called, Returned
from layered.store.workspace import Workspace
from layered.system.process import Supervisor

_MOST_NESTED = 3


class Console:
    """Where the guardian sees progress and is asked. This one has nobody in front of it."""

    @property
    def is_attended(self) -> bool:
        return False

    def show(self, event: dict[str, Any]) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def attend(self, requests: list[Request], answer: Answering) -> None:
        """Put the open requests to the guardian without waiting, and pass on any answer."""


class DirectPort:
    """The port of a command that has no task. Its requests live only as long as it does."""

    def __init__(
        self,
        name: str,
        console: Console,
        direct: "DirectContext",
        interrupted: Callable[[], bool],
    ) -> None:
        self._name = name
        self._console = console
        self._interrupted = interrupted
        self._lock = threading.RLock()
        self._open: dict[str, Request] = {}
        self._answers: dict[str, Answer] = {}
        self._numbers = itertools.count(1)
        self._ws = direct.ws
        self.notifiers = Notifiers(
            direct.settings, direct.folder, self._answer, console.warn, self._debug
        )

    def _debug(self, task: str, entry: dict[str, Any]) -> None:
        self._console.show({"type": "debug", **entry})

    def emit(self, event: Event) -> None:
        if isinstance(event, CallEnded) and self._ws:
            self._ws.record(
                Returned(event.agent, event.role, event.session, event.usage), durable=False
            )
        if isinstance(event, Progress | Poll | CriticalEvent):
            line = msgspec.json.decode(stamped(event))
            with self._lock:
                self._console.show(line)
            if isinstance(event, Poll):
                self.notifiers.report(self._name, line)

    def offer(self, question: Question) -> str:
        with self._lock:
            request = Request(id=f"R-{next(self._numbers)}", **msgspec.structs.asdict(question))
            self._open[request.id] = request
            self.notifiers.request(request)  # Before another thread can answer it.
        return request.id

    def _answer(self, request_id: str, words: str, text: str = "") -> None:
        with self._lock:
            if request := self._open.get(request_id):
                self._answers[request_id] = Answer(request, *choose(request, words, text))
                self.withdraw(request_id)

    def answer_to(self, request_id: str) -> Answer | None:
        return self._answers.get(request_id)

    def withdraw(self, request_id: str) -> None:
        with self._lock:
            self._open.pop(request_id, None)
        self.notifiers.closed(request_id)

    def ask(self, question: Question, *, wait: bool) -> Answer:
        """Wait for an answer for as long as somebody could give one: no lane needs freeing."""
        request_id = self.offer(question)
        while not self.cancelled() and request_id not in self._answers:
            if not self._console.is_attended and not self.notifiers.may_answer(request_id):
                break
            time.sleep(0.05)
        if answer := self.answer_to(request_id):
            return answer
        raise Stopped(self.cancelled() or "waiting")

    def reserve_call(self, agent: str, role: Role) -> None:
        if reason := self.cancelled():
            raise Stopped(reason)
        if self._ws:  # In a workspace, its budget covers this too.
            with self._ws.commit() as ledger:
                if spent := budget.exhausted(ledger, self._ws.settings, time.time()):
                    raise NeedsGuardian(spent, fix=budget.how_to_go_on())
                self._ws.record(Called(agent, role), durable=False)

    def cancelled(self) -> StopCode | None:
        with self._lock:
            self._console.attend(list(self._open.values()), self._answer)
        return "interrupted" if self._interrupted() else None

    def notes(self) -> list[Note]:
        return []

    def resting(self) -> dict[str, float]:
        return {}

    def waited_s(self) -> float:
        return 0


@dataclass(frozen=True, slots=True)
class DirectContext:
    """What a command that needs no workspace takes from one, if there is one."""

    settings: Settings
    templates: Templates
    folder: Path
    ws: Workspace | None = None


def direct_context(
    ws: Workspace | None,
    agents: list[str],
    *,
    model: str | None = None,
    on_degraded: Literal["ask", "accept", "fail"] | None = None,
) -> DirectContext:
    """The context for calling `agents`. `model` and `on_degraded` overrule the settings."""
    require_shallow()
    settings = (ws.settings if ws else Settings()).with_agents(agents)
    chosen = {n: replace(settings.agents[n], model=model) for n in agents if model}
    settings = replace(
        settings, agents=settings.agents | chosen, on_degraded=on_degraded or settings.on_degraded
    )
    if not ws:
        return DirectContext(settings, shipped(), Path.cwd())
    return DirectContext(settings, ws.templates, ws.project, ws)


def need_no_settings(agents: list[str]) -> bool:
    """Whether all the agents are CLIs that layered knows by name."""
    return set(agents) <= set(KNOWN_AGENTS)


def require_shallow() -> None:
    if depth() >= _MOST_NESTED:
        problem = _(
            "layered is already running {depth} levels deep inside its own agents", depth=depth()
        )
        raise LayeredError(problem, fix=_("do the work here, or queue it with `layered add`"))


@contextmanager
def calling(
    name: str, direct: DirectContext, console: Console, interrupted: Callable[[], bool]
) -> Iterator[Caller]:
    port = DirectPort(name, console, direct, interrupted)
    checkout = Checkout(direct.folder, direct.ws.root if direct.ws else None)
    with closing(port.notifiers), closing(Supervisor()) as supervisor, closing(checkout):
        yield Caller(checkout.environment(direct.settings, port, supervisor, name, 1))
