"""The one way to call an agent, in any role: reserve, start, watch the clock, clean, record."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NoReturn

import msgspec

from layered.agents import limits
from layered.agents.adapters import acp, claude, codex, command, openai, remote
from layered.agents.inputs import input_texts
from layered.agents.messages import Ended
from layered.agents.permissions import Action, Permissions, decide
from layered.agents.protocol import Adapter, Call, Failure, Reply, Session
from layered.contracts.markdown.text import clip, fence, shorten
from layered.contracts.units import spoken
from layered.contracts.wire import (
    Answer,
    CallEnded,
    Limited,
    Port,
    Progress,
    Question,
    Stopped,
    Usage,
)
from layered.errors import LayeredError
from layered.settings.schema import AgentKind, AgentSettings, Settings
from layered.state.budget import stand_in
from layered.system.disk import digest
from layered.system.output import Cleaner, Lines
from layered.system.process import CannotStart, Child, Supervisor

ADAPTERS: dict[AgentKind, Adapter] = {
    "claude": claude.converse,
    "codex": codex.converse,
    "gemini": acp.converse_gemini,
    "acp": acp.converse,
    "openai": openai.converse,
    "remote": remote.converse,
    "command": command.converse,
}
DEPTH = "LAYERED_DEPTH"
# Claude Code marks its children with these, and refuses to start when it sees them.
_NOT_INHERITED = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "LAYERED_TOKEN")


def depth() -> int:
    """How many runs of layered this process is inside."""
    text = os.environ.get(DEPTH, "0")
    return int(text) if text.isdecimal() else 0


@dataclass
class Caller:
    settings: Settings
    folder: Path
    port: Port
    supervisor: Supervisor
    variables: dict[str, str] = field(default_factory=dict)  # For every process of the task.
    checks: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # Given while the task was parked.
    inputs: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)

    @cached_property
    def clean(self) -> Cleaner:
        return Cleaner(os.environ, *(agent.env for agent in self.settings.agents.values()))

    def environment(self, role: str) -> dict[str, str]:
        kept_back = (*_NOT_INHERITED, self.settings.cluster.api_key_env)
        inherited = {k: v for k, v in os.environ.items() if k not in kept_back}
        ours = {"LAYERED_ROLE": role, DEPTH: str(depth() + 1), "PWD": str(self.folder)}
        return inherited | self.variables | ours

    def clock(self, limit_s: float) -> Callable[[], bool]:
        """A function that raises Stopped when the work must stop, and says if time is up."""
        start = time.monotonic() - self.port.waited_s()

        def is_late() -> bool:
            if reason := self.port.cancelled():
                raise Stopped(reason)
            return time.monotonic() - self.port.waited_s() - start >= limit_s

        return is_late

    def pause(self, agent: str, cause: str, fix: str) -> NoReturn:
        self.port.ask(Question.pause(agent, cause, fix), wait=False)
        raise Stopped("waiting for the guardian")

    def agent_settings(self, agent: str | None) -> AgentSettings:
        try:
            return self.settings.find_agent(agent)
        except LayeredError as error:
            self.pause(agent or "", error.problem, error.fix)

    def call(self, call: Call) -> Reply:
        """A failure comes back in the reply. Only Stopped is raised."""
        settings = self.agent_settings(call.agent)
        turn = _Turn(
            self, call, msgspec.structs.replace(settings, model=call.model or settings.model)
        )
        reply = turn.reply
        self.port.reserve_call(call.agent, call.role)
        try:
            ADAPTERS[turn.settings.kind](turn)
        except CannotStart as error:
            fix = f"install it, or correct `command` under [agents.{call.agent}]"
            reply.failure = Failure("unavailable", str(error), fix)
        except Ended:
            reply.failure = turn.early_end()
        except Failure as failure:
            reply.failure = failure
        finally:
            turn.notice_limit()
            turn.close()
        return reply

    def call_or_pause(self, call: Call) -> Reply:
        """For work that cannot go on without this agent."""
        reply = self.call(call)
        self.stop_if_unusable(call.agent, reply)
        return reply

    def stop_if_unusable(self, agent: str, reply: Reply) -> None:
        """Neither of these is the task's failure, so neither spends an attempt."""
        if (failure := reply.failure) and failure.kind == "limit":
            self.port.emit(Limited(agent, limits.reset_time(failure.message, time.time())))
            raise Stopped(f"{agent} hit a limit")
        if failure and failure.kind == "unavailable":
            self.pause(agent, failure.message, failure.fix)

    def available(self, agent: str | None) -> str | None:
        """The agent or, while that rests, the fallback."""
        return (
            stand_in(agent, self.settings, self.port.resting()) if self.settings.fallback else agent
        )


class _Turn:
    def __init__(self, caller: Caller, call: Call, settings: AgentSettings) -> None:
        self.call, self.settings, self.folder, self.clean = (
            call,
            settings,
            caller.folder,
            caller.clean,
        )
        self.reply = Reply(session=call.resume)
        self._caller = caller
        self._is_late = caller.clock(call.timeout_s)
        self._expected: tuple[Failure, float] | None = None
        self._child: Child | None = None
        self._began = False
        self._waited_s, self._heard_at = caller.port.waited_s(), time.monotonic()
        self._lines = {
            kind: Lines(self.clean, self._emitter(kind))
            for kind in ("text", "reasoning", "tool", "warning")
        }

    def _emitter(
        self, kind: Literal["text", "reasoning", "tool", "warning"]
    ) -> Callable[[str], None]:
        return lambda line: self._caller.port.emit(Progress(kind, line, self.call.agent))

    @contextmanager
    def start(self, argv: list[str], env: dict[str, str] | None = None) -> Iterator[Child]:
        variables = self._caller.environment(self.call.role) | (env or {}) | self.settings.env
        variables["LAYERED_MODEL"] = self.settings.model or ""
        variables["LAYERED_READ_ONLY"] = str(int(self.call.read_only))
        with self._caller.supervisor.start(argv, self.folder, variables, self.tick) as child:
            self._child = child
            yield child

    def files(self) -> str:
        texts = input_texts(self._caller.inputs, self.folder, self.clean)
        return "".join(
            f"The file {name}:\n{fence(text)}\n\n" for name, text in texts if text is not None
        )

    def tick(self, *, heard: bool = False) -> None:
        if self._is_late():
            raise Failure("timeout", f"it timed out after {spoken(self.call.timeout_s)}")
        now, waited_s = time.monotonic(), self._caller.port.waited_s()
        if heard or waited_s != self._waited_s:  # Waiting for the guardian is not silence.
            self._waited_s, self._heard_at = waited_s, now
        self.call.on_tick(now - max(self._heard_at, self._child.heard_at if self._child else 0))
        if self._expected and time.monotonic() >= self._expected[1]:
            raise self._expected[0]

    def expect(self, failure: Failure | None, within_s: float = 0) -> None:
        self._expected = (failure, time.monotonic() + within_s) if failure else None

    def expect_start(self) -> None:
        limit = self._caller.settings.start_timeout
        fix = "run it by hand to see what it waits for, or raise `start_timeout`"
        self.expect(Failure("unavailable", f"it did not start within {spoken(limit)}", fix), limit)

    def stream(self, text: str, *, reasoning: bool = False) -> None:
        if not reasoning or self._caller.settings.progress.show_reasoning:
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
        caller, read_only = self._caller, self.call.read_only
        allowed = caller.settings.allow_commands
        permissions = Permissions(
            self.folder, self.settings.permissions, read_only, allowed, caller.checks
        )
        decision = decide(action, permissions)
        why = "This task is read-only." if read_only else "The settings do not allow this."
        if decision == "ask":
            answer = self._ask(action)
            decision = "allow" if answer.option == "allow" else "deny"
            why = f"The guardian denied this. {answer.text}".strip()
        if decision == "deny":
            self.note("warning", f"denied: {action.text}")
            caller.denied.append(shorten(self.clean(action.text), 200))
        return decision == "allow", why

    def _ask(self, action: Action) -> Answer:
        subject = digest(repr((action.text, action.detail)).encode())
        for answer in self._caller.answers:
            if answer.request.kind == "permission" and answer.request.subject == subject:
                self._caller.answers.remove(answer)
                return answer
        verb = "run" if action.kind == "command" else "use"
        message = f"{self.call.agent} wants to {verb}: {self.clean(action.text)}"
        message = f"{clip(message, 20_000)}\n{clip(self.clean(action.detail), 4000)}".strip()
        options = ["allow", "deny"]
        question = Question(kind="permission", message=message, options=options, subject=subject)
        return self._caller.port.ask(question, wait=True)

    def early_end(self) -> Failure:
        """Why the program ended without finishing its turn."""
        child = self._child
        assert child is not None
        if child.lost_guard:
            raise Stopped("its guard was killed")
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
        self._caller.usages.append(reply.usage)
        error = reply.failure.message if reply.failure else ""
        session = reply.session.id if reply.session else None
        self._caller.port.emit(CallEnded(call.agent, call.role, session, reply.usage, error))
