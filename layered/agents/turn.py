"""One call of an agent while it runs: its process, clock, output and permission prompts."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from layered.agents import accounts, confinement, limits
from layered.agents.failures import RACE
from layered.agents.permissions import Action, Permissions
from layered.agents.prompts import CallHistory, Prompts
from layered.agents.protocol import LONGEST_REPLY, Call, Failure, Reply, Session
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.stops import Stopped
from layered.contracts.units import spoken
from layered.contracts.wire import CallEnded, Progress, Usage
from layered.environment import Environment
from layered.messages import _
from layered.sandbox import backend, cli_state, questions
from layered.sandbox.mounts import Bounds
from layered.sandbox.places import places
from layered.settings.schema import AgentSettings
from layered.system.output import Lines
from layered.system.process import Child

# An expired login is refreshed after one refusal, but Claude retries a wrong key for minutes.
_MOST_REFUSALS = 3
_LONGEST_OUTAGE_S = 60  # Of retries by the CLI. Codex's never end.
_LineKind = Literal["text", "reasoning", "tool", "warning", "gap"]


@dataclass(frozen=True, slots=True)
class TaskBrief:
    """What calls need to know of their task."""

    checks: list[str] = field(default_factory=list)  # The agent may run these without asking.
    inputs: list[str] = field(default_factory=list)  # Read out to an agent that has no tools.
    protected: Callable[[], list[Path]] = list  # Read-only in a sandbox.
    words: str = ""  # The task's. An agent CLI's settings that they name can be written.


@dataclass
class Turn:
    """One call in progress. An adapter translates; the turn owns the process and the clock."""

    environment: Environment
    call: Call
    settings: AgentSettings
    brief: TaskBrief
    history: CallHistory

    def __post_init__(self) -> None:
        environment, call, settings = self.environment, self.call, self.settings
        self.folder = environment.folder
        self.clean = environment.clean
        self.reply = Reply(session=call.resume)
        self._port = environment.port
        self._is_late = environment.clock(call.timeout_s)
        self._child: Child | None = None
        self._began = False
        self.must_start_by = math.inf
        self._retries: list[tuple[float, Failure]] = []
        self._bounds: Bounds | None = None
        self._carrier: questions.Carrier | None = None
        self.sandbox = confinement.sandbox_of(settings, environment.settings)
        permissions = Permissions(
            self.folder,
            confinement.otherwise(settings, environment.settings),
            call.read_only,
            environment.settings.allow_commands,
            self.brief.checks,
            self.history.grants,
            is_sandboxed=self.sandbox == "whole",
        )
        self.prompts = Prompts(environment, call.agent, permissions, self.history)
        self._waited_s = self._port.waited_s()
        self._heard_at = time.monotonic()
        self._lines = {
            kind: Lines(self.clean, partial(self._emit, kind), self._tell_gap)
            for kind in ("text", "reasoning", "tool", "warning")
        }

    def _emit(self, kind: _LineKind, text: str) -> None:
        self._port.emit(Progress(kind, text, self.call.agent))

    def _tell_gap(self, count: int) -> None:
        self._emit("gap", _("[… {count} lines left out …]", count=count))

    @contextmanager
    def start(self, argv: list[str], env: dict[str, str] | None = None) -> Iterator[Child]:
        variables = {
            **(env or {}),
            **accounts.preferring_login(self.settings),
            **self.settings.env,
            "LAYERED_MODEL": self.settings.model or "",
            "LAYERED_READ_ONLY": "1" if self.call.read_only else "0",
        }
        if confinement.cannot_be_confined(self.settings, self.environment.settings):
            agent, obstacle = self.call.agent, backend.obstacle(self.environment.settings)
            problem = _("it needs the sandbox, and {obstacle}", obstacle=obstacle)
            fix = _("mend that, or set another `permissions` under [agents.{agent}]", agent=agent)
            raise Failure("unavailable", problem, fix)
        with ExitStack() as stack:
            if self.sandbox == "whole":
                folder = Path(stack.enter_context(TemporaryDirectory(prefix="layered-")))
                variables[questions.VARIABLE] = str(folder)
                variables |= accounts.from_keyring(self.settings)
                self._bounds = self._confined(stack, folder, variables)
                given = self.history.answers
                self._carrier = questions.Carrier(folder, self._port, self.clean, given)
            starting = self.environment.start(
                argv, self.call.role, self.tick, more_variables=variables, within=self._bounds
            )
            self._child = stack.enter_context(starting)
            yield self._child

    def _confined(self, stack: ExitStack, shared: Path, variables: dict[str, str]) -> Bounds:
        tree = self.environment.bounds()
        if self.call.read_only:
            bounds = replace(tree, write=[shared], read=[*tree.read, *tree.write])
        else:
            named = [name for name in places().project_settings if name in self.brief.words]
            read = [path for path in tree.read if path not in [self.folder / n for n in named]]
            read += self.brief.protected()
            if tree.is_users_own and not named:
                read += stack.enter_context(cli_state.without_new_settings(self.folder))
            bounds = replace(tree, write=[*tree.write, shared], read=read)
        return stack.enter_context(
            cli_state.with_state(bounds, self.settings, os.environ | variables)
        )

    def tick(self, *, heard: bool = False) -> None:
        """Raise if the call must end. An adapter without a process must call this often."""
        if self._is_late():
            if self._retries and self._retries[-1][1].kind == "outage":
                raise self._retries[-1][1]
            limit = spoken(self.call.timeout_s)
            raise Failure("timeout", _("it timed out after {timeout_s}", timeout_s=limit))
        if self._carrier:
            self._carrier.carry()
        now = time.monotonic()
        waited_s = self._port.waited_s()
        if heard or waited_s != self._waited_s:  # Waiting for the guardian is not silence.
            self._waited_s = waited_s
            self._heard_at = now
        self.call.on_tick(now - max(self._heard_at, self._child.heard_at if self._child else 0))
        if now >= self.must_start_by:
            limit = spoken(self.environment.settings.start_timeout)
            fix = _("run it by hand to see what it waits for, or raise `start_timeout`")
            raise Failure("unavailable", _("it did not start within {limit}", limit=limit), fix)

    def expect_start(self) -> None:
        self.must_start_by = time.monotonic() + self.environment.settings.start_timeout

    def retrying(self, failure: Failure) -> None:
        """Note that the CLI tries a request again. Raises `failure` if that is of no use."""
        self.note("warning", _("retrying: {message}", message=failure.message))
        self._retries.append((time.monotonic(), failure))
        alike = [at for at, earlier in self._retries if earlier.kind == failure.kind]
        if failure.kind == "unavailable" and len(alike) >= _MOST_REFUSALS:
            raise failure
        if failure.kind == "outage" and alike[-1] - alike[0] >= _LONGEST_OUTAGE_S:
            raise failure

    def progressed(self) -> None:
        """Note that the model has answered, so earlier retries count no more."""
        self._retries.clear()

    def printed(self, output: str) -> None:
        """Look through a tool's output for refusals of the sandbox."""
        if self._bounds and not self.call.read_only:
            known = self.history.refused
            found = self.environment.refusals_in(self.clean(output), self._bounds)
            known += [line for line in found if line not in known]

    def stream(self, text: str, *, reasoning: bool = False) -> None:
        if not reasoning or self.environment.settings.progress.show_reasoning:
            self._lines["reasoning" if reasoning else "text"].add(text)

    def note(self, kind: Literal["tool", "warning"], text: str) -> None:
        self._lines["text"].flush()
        self._lines[kind].add(" ".join(text.split()) + "\n")

    def began(self, session_id: str) -> None:
        """Store the conversation's ID at once, in case we are killed."""
        self._began = True
        self.must_start_by = math.inf
        if session_id and not (self.reply.session and self.reply.session.id == session_id):
            self.reply.session = Session(session_id)
            self.call.on_session(self.reply.session)

    def permit(self, action: Action) -> tuple[bool, str]:
        """Return whether the agent may take the action and, if not, what to tell the agent."""
        self._lines["text"].flush()
        return self.prompts.permit(action)

    def early_end(self) -> Failure:
        """Why the program ended without finishing its turn."""
        child = self._child
        assert child is not None
        if child.lost_guard:
            raise Stopped("guard_killed")
        if self._retries:
            return self._retries[-1][1]
        said = child.stderr.text(self.clean).strip() or self.reply.text.strip()
        code = child.code or 0
        how = _("it exited with code {code}", code=code)
        if code < 0:
            how = _("it was killed by signal {number}", number=-code)
        message = f"{how}: {shorten(' '.join(said.splitlines()[-3:]), 400)}" if said else how
        if RACE.search(message):
            return Failure("outage", message)
        never_began = self.settings.kind != "command" and not self._began and code >= 0
        if never_began or code in (126, 127) or backend.failed_to_start(code, said):
            return Failure("unavailable", message, _("run it by hand to see what it needs"))
        return Failure("error", message)

    def notice_limit(self) -> None:
        reply = self.reply
        said = [reply.text, reply.failure.message if reply.failure else ""]
        if reply.failure and self._child and not reply.text.strip():
            said.append(self._child.stderr.text(self.clean))
        is_sorted = reply.failure and reply.failure.kind in ("limit", "unavailable")
        if not is_sorted and (message := next(filter(limits.is_limit_message, said), None)):
            reply.failure = Failure("limit", message.strip())

    def close(self) -> None:
        reply, call = self.reply, self.call
        for lines in self._lines.values():
            lines.flush()
        without_echo = self.clean(reply.text).replace(call.prompt.strip(), "")
        reply.text = clip(without_echo, LONGEST_REPLY + 100)
        for kind, lines in self._lines.items():
            lines.tell_gap(reply.text if kind == "text" else "")
        reply.stderr = self._child.stderr.text(self.clean) if self._child else ""
        self.printed(reply.stderr)
        self.prompts.close()
        if reply.failure:
            reply.failure.message = shorten(self.clean(reply.failure.message), 600)
        if reply.session:
            call.on_session(reply.session)
        self.history.usages.append(reply.usage)
        costs = self.history.costs
        costs[call.agent] = costs.get(call.agent, Usage()) + reply.usage
        error = reply.failure.message if reply.failure else ""
        session = reply.session.id if reply.session else None
        self._port.emit(CallEnded(call.agent, call.role, session, reply.usage, error))
