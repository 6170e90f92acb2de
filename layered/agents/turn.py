"""One call of an agent while it runs: its process, clock, output and permission prompts."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from layered.agents import limits
from layered.agents.adapters import command
from layered.agents.inputs import input_texts
from layered.agents.permissions import Action, Permissions, decide
from layered.agents.protocol import Call, Failure, Reply, Session
from layered.contracts.markdown.text import clip, fence, shorten
from layered.contracts.request_kinds import RequestKind
from layered.contracts.stops import Stopped
from layered.contracts.units import spoken
from layered.contracts.wire import Answer, CallEnded, Progress, Question, Usage
from layered.environment import Environment
from layered.settings.schema import AgentSettings
from layered.system.disk import digest
from layered.system.output import Lines
from layered.system.process import Child


@dataclass(frozen=True, slots=True)
class TaskBrief:
    """What calls need to know of their task."""

    checks: list[str] = field(default_factory=list)  # The agent may run these without asking.
    inputs: list[str] = field(default_factory=list)  # Read out to an agent that has no tools.


@dataclass(frozen=True, slots=True)
class CallHistory:
    """What the calls of one dispatch share. Each call uses up answers, and adds to the rest."""

    answers: list[Answer] = field(default_factory=list)  # Given while the task was parked.
    denied: list[str] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)


class RunningTurn:
    def __init__(
        self,
        environment: Environment,
        call: Call,
        settings: AgentSettings,
        brief: TaskBrief,
        history: CallHistory,
    ) -> None:
        self.call = call
        self.settings = settings
        self.folder = environment.folder
        self.clean = environment.clean
        self.reply = Reply(session=call.resume)
        self._environment = environment
        self._port = environment.port
        self._brief = brief
        self._history = history
        self._is_late = environment.clock(call.timeout_s)
        self._expected: tuple[Failure, float] | None = None
        self._child: Child | None = None
        self._began = False
        self._waited_s = self._port.waited_s()
        self._heard_at = time.monotonic()
        self._lines = {
            kind: Lines(self.clean, self._emitter(kind))
            for kind in ("text", "reasoning", "tool", "warning")
        }

    def _emitter(
        self, kind: Literal["text", "reasoning", "tool", "warning"]
    ) -> Callable[[str], None]:
        return lambda line: self._port.emit(Progress(kind, line, self.call.agent))

    @contextmanager
    def start(self, argv: list[str], env: dict[str, str] | None = None) -> Iterator[Child]:
        variables = {
            **(env or {}),
            **self.settings.env,
            "LAYERED_MODEL": self.settings.model or "",
            "LAYERED_READ_ONLY": "1" if self.call.read_only else "0",
        }
        role = self.call.role
        with self._environment.start(argv, role, self.tick, more_variables=variables) as child:
            self._child = child
            yield child

    def files(self) -> str:
        texts = input_texts(self._brief.inputs, self.folder, self.clean)
        return "".join(
            f"The file {name}:\n{fence(text)}\n\n" for name, text in texts if text is not None
        )

    def tick(self, *, heard: bool = False) -> None:
        if self._is_late():
            raise Failure("timeout", f"it timed out after {spoken(self.call.timeout_s)}")
        now = time.monotonic()
        waited_s = self._port.waited_s()
        if heard or waited_s != self._waited_s:  # Waiting for the guardian is not silence.
            self._waited_s = waited_s
            self._heard_at = now
        self.call.on_tick(now - max(self._heard_at, self._child.heard_at if self._child else 0))
        if self._expected and time.monotonic() >= self._expected[1]:
            raise self._expected[0]

    def expect(self, failure: Failure | None, within_s: float = 0) -> None:
        self._expected = (failure, time.monotonic() + within_s) if failure else None

    def expect_start(self) -> None:
        limit = self._environment.settings.start_timeout
        fix = "run it by hand to see what it waits for, or raise `start_timeout`"
        self.expect(Failure("unavailable", f"it did not start within {spoken(limit)}", fix), limit)

    def stream(self, text: str, *, reasoning: bool = False) -> None:
        if not reasoning or self._environment.settings.progress.show_reasoning:
            self._lines["reasoning" if reasoning else "text"].add(text)

    def note(self, kind: Literal["tool", "warning"], text: str) -> None:
        self._lines["text"].flush()
        self._lines[kind].add(" ".join(text.split()) + "\n")

    def began(self, session_id: str) -> None:
        self._began = True
        if session_id and not (self.reply.session and self.reply.session.id == session_id):
            self.reply.session = Session(session_id)
            self.call.on_session(self.reply.session)

    def permit(self, action: Action) -> tuple[bool, str]:
        read_only = self.call.read_only
        allowed = self._environment.settings.allow_commands
        permissions = Permissions(
            self.folder, self.settings.permissions, read_only, allowed, self._brief.checks
        )
        decision = decide(action, permissions)
        why = "This task is read-only." if read_only else "The settings do not allow this."
        if decision == "ask":
            answer = self._ask(action)
            decision = "allow" if answer.option == "allow" else "deny"
            why = f"The guardian denied this. {answer.text}".strip()
        if decision == "deny":
            self.note("warning", f"denied: {action.text}")
            self._history.denied.append(shorten(self.clean(action.text), 200))
        return decision == "allow", why

    def _ask(self, action: Action) -> Answer:
        subject = digest(repr((action.text, action.detail)).encode())
        kind: RequestKind = "ask" if action.kind == "decision" else "permission"
        for answer in self._history.answers:
            if answer.request.kind == kind and answer.request.subject == subject:
                self._history.answers.remove(answer)
                return answer
        verb = {"command": "wants to run", "decision": "asks"}.get(action.kind, "wants to use")
        message = f"{self.call.agent} {verb}: {self.clean(action.text)}"
        message = f"{clip(message, 20_000)}\n{clip(self.clean(action.detail), 4000)}".strip()
        options = ["allow", "deny"]
        question = Question(kind=kind, message=message, options=options, subject=subject)
        return self._port.ask(question, wait=True)

    def early_end(self) -> Failure:
        """Why the program ended without finishing its turn."""
        child = self._child
        assert child is not None
        if child.lost_guard:
            raise Stopped("guard_killed")
        if self._expected and self._began:
            return self._expected[0]
        said = child.stderr.text(self.clean).strip() or self.reply.text.strip()
        code = child.code or 0
        how = f"it was killed by signal {-code}" if code < 0 else f"it exited with code {code}"
        message = f"{how}: {shorten(' '.join(said.splitlines()[-3:]), 400)}" if said else how
        never_began = self.settings.kind != "command" and not self._began and code >= 0
        if never_began or code in (126, 127):
            return Failure("unavailable", message, "run it by hand to see what it needs")
        return Failure("error", message)

    def notice_limit(self) -> None:
        reply = self.reply
        said = [reply.text, reply.failure.message if reply.failure else ""]
        if reply.failure and self._child and not reply.text.strip():
            said.append(self._child.stderr.text(self.clean))
        if message := next(filter(limits.is_limit_message, said), None):
            reply.failure = Failure("limit", message.strip())

    def close(self) -> None:
        reply, call = self.reply, self.call
        for lines in self._lines.values():
            lines.flush()
        reply.text = clip(self.clean(reply.text), command.LONGEST_REPLY + 100)
        reply.stderr = self._child.stderr.text(self.clean) if self._child else ""
        if reply.failure:
            reply.failure.message = shorten(self.clean(reply.failure.message), 600)
        if reply.session:
            call.on_session(reply.session)
        self._history.usages.append(reply.usage)
        error = reply.failure.message if reply.failure else ""
        session = reply.session.id if reply.session else None
        self._port.emit(CallEnded(call.agent, call.role, session, reply.usage, error))
