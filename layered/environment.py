"""The one way to start a process for a task: its variables, supervision, redaction and sandbox.

Agents, checks, set-up commands and git hooks all start here, so they all see the same world.
"""

import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from msgspec import structs

from layered.contracts.outcomes import Fault, Outcomes
from layered.contracts.phrases import phrase
from layered.contracts.stops import Stopped
from layered.contracts.wire import Port, Progress
from layered.messages import _, spoken_language
from layered.sandbox import backend, bubblewrap, srt
from layered.sandbox.mounts import Bounds
from layered.sandbox.network import GRANT
from layered.sandbox.refusals import refusals_in
from layered.secrets import cleaner_for
from layered.settings.schema import FORGE_TOKENS, Settings
from layered.store.control import WORKSPACE_VARIABLE, Control
from layered.system.output import Capture, Cleaner
from layered.system.process import CannotStart, Child, Supervisor, find_program
from layered.system.state_home import HOME_VARIABLE, state_home
from layered.worlds.ending import Command
from layered.worlds.world import World

_DEPTH_VARIABLE = "LAYERED_DEPTH"
# Claude Code marks its children with the first two, and refuses to start when it sees them.
_NOT_INHERITED = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "LAYERED_TOKEN", "PYTEST_CURRENT_TEST")
_NEWEST_FIRST = "/opt/homebrew/bin:/usr/local/bin:/bin:/usr/bin"  # A Mac's own bash is from 2007.
_LONGEST_OUTPUT = 64 * 1024
_LONGEST_RECORDED = 1_000_000  # Of a longer output, the start and the end.


def depth() -> int:
    """How many runs of layered this process is inside."""
    text = os.environ.get(_DEPTH_VARIABLE, "0")
    return int(text) if text.isdecimal() else 0


@dataclass(frozen=True, slots=True)
class CommandRun:
    command: str
    code: int | None  # None: it ran out of time.
    output: str = ""
    duration_s: float = 0
    # The rest is for a check.
    whole_output: str = ""  # For the record, where `output` is cut.
    outcomes: Outcomes | None = None  # Where its runner reported them.
    fault: Fault = ""
    flaky: tuple[str, ...] = ()  # Tests that failed, and passed when it was run once more.
    is_excused: bool = False  # It is a check of the whole project, and was just as red before.
    refusals: tuple[str, ...] = ()  # The lines for `[sandbox]` that it seems to lack.

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]

    @property
    def passed(self) -> bool:
        return self.is_excused or (self.code == 0 and not self.fault)


class _OutOfTime(Exception):
    pass


@cache
def _shell() -> str:
    """People write for bash. Without `pipefail`, a line means what it does in their terminal."""
    return shutil.which("bash", path=_NEWEST_FIRST) or "/bin/sh"


@dataclass(frozen=True, kw_only=True)
class Environment:
    settings: Settings
    folder: Path
    repository: Path  # The top of the user's own checkout.
    port: Port
    supervisor: Supervisor
    task_id: str
    attempt: int
    bounds: Callable[[], Bounds]  # For the sandbox. The tree need not exist until a start.
    world: Callable[[], World]
    workspace: Path | None = None  # Lets `layered ask` find its way back.
    variables: Mapping[str, str] = field(default_factory=dict)  # The checkout's. "" takes one out.
    told: set[str] = field(default_factory=set)  # The sandbox's refusals so far.

    @cached_property
    def clean(self) -> Cleaner:
        return cleaner_for(self.settings, self.repository)

    @property
    def confines_commands(self) -> bool:
        return backend.confines_commands(self.settings)

    def with_port(self, **methods: Callable[..., object]) -> "Environment":
        """A copy whose port has these methods in place of its own."""
        own = {
            name: getattr(self.port, name) for name in dir(self.port) if not name.startswith("_")
        }
        return replace(self, port=cast(Port, SimpleNamespace(**own | methods)))

    def sandbox_words(
        self, bounds: Bounds, variables: Mapping[str, str], argv: list[str]
    ) -> list[str]:
        """The words to put before `argv`, so that it runs in the sandbox."""
        backend.require_closed_network(self.settings)
        settings, world, prefix = self.settings.sandbox, self.world(), bubblewrap.prefix
        if settings.hosts is not None:
            grants = Control(self.workspace).grants() if self.workspace else []
            allowed = [grant.removeprefix(GRANT) for grant in grants if grant.startswith(GRANT)]
            settings = structs.replace(settings, network=[*settings.hosts, *allowed, *world.hosts])
            prefix = srt.prefix
        bounds = replace(bounds, shown=[*bounds.shown, *world.sockets])
        bounds = bounds.writing(world.belongings.folder)
        return [*bubblewrap.showing(world.shown_as), *prefix(bounds, settings, variables, argv)]

    def for_later(self, command: str) -> Command:
        """A shell command as `run` would start it, for when this process may be gone."""
        argv, variables = [_shell(), "-c", command], self.variables_for("check")
        words = self.sandbox_words(self.bounds(), variables, argv) if self.confines_commands else []
        return Command([*words, *argv], str(self.folder), variables)

    def refusals_in(self, output: str, bounds: Bounds) -> list[str]:
        """Return what the sandbox seems to have refused. The guardian hears each line once."""
        lines = refusals_in(output, bounds, self.settings.sandbox, os.environ)
        for line in set(lines) - self.told:
            self.told.add(line)
            note = phrase("sandbox_refused", spoken_language(), detail=line)
            self.port.emit(Progress("warning", note))
        return lines

    def variables_for(self, role: str) -> dict[str, str]:
        tokens = [name for name in FORGE_TOKENS if f"${name}" not in self.settings.sandbox.read]
        kept_back = (*_NOT_INHERITED, *tokens, self.settings.cluster.api_key_env)
        kept_back += tuple(name for name, text in self.variables.items() if not text)
        given = {**os.environ, **self.variables, **self.world().variables}
        found = {name: text for name, text in given.items() if name not in kept_back}
        if role == "check":
            found["CI"] = "true"
        if self.workspace:
            found[WORKSPACE_VARIABLE] = str(self.workspace)
            found[HOME_VARIABLE] = str(state_home())
        return found | {
            "LAYERED_TASK_ID": self.task_id,
            "LAYERED_ATTEMPT": str(self.attempt),
            "LAYERED_ROLE": role,
            _DEPTH_VARIABLE: str(depth() + 1),
            "PWD": str(self.folder),
        }

    def clock(self, limit_s: float) -> Callable[[], bool]:
        """A function that says whether time is up, and raises Stopped when the work must stop."""
        start = time.monotonic() - self.port.waited_s()

        def is_late() -> bool:
            if code := self.port.cancelled():
                raise Stopped(code)
            return time.monotonic() - self.port.waited_s() - start >= limit_s

        return is_late

    def start(
        self,
        argv: list[str],
        role: str,
        tick: Callable[[], None],
        *,
        more_variables: Mapping[str, str] | None = None,
        one_stream: bool = False,
        within: Bounds | None = None,
    ) -> AbstractContextManager[Child]:
        """Start a program under a guard, and in the sandbox if it is to stay `within` bounds.

        When the block is left, all its processes are gone.
        """
        variables = {**self.variables_for(role), **(more_variables or {})}
        if within:
            if not (program := find_program(argv[0], self.folder, variables)):
                raise CannotStart(_("{argv} was not found, or is not executable", argv=argv[0]))
            argv = [program, *argv[1:]]
            argv = [*self.sandbox_words(within, variables, argv), *argv]
        return self.supervisor.start(argv, self.folder, variables, tick, one_stream=one_stream)

    def run(
        self,
        command: str,
        limit_s: float | None = None,
        more_variables: Mapping[str, str] | None = None,
        on_output: Callable[[bytes], None] = lambda data: None,
        *,
        shared: Path | None = None,
        is_ours: bool = False,
    ) -> CommandRun:
        """Run a shell command to its end, for at most `limit_s` or else `check_timeout`.

        In the sandbox it can also write the folder `shared`. A command that `is_ours` runs no code
        of the project's, and stays outside.
        """
        bounds = self.bounds() if self.confines_commands and not is_ours else None
        bounds = bounds.writing(shared) if bounds and shared else bounds
        is_late = self.clock(limit_s or self.settings.check_timeout)
        started = time.monotonic()

        def tick() -> None:
            if is_late():
                raise _OutOfTime

        output, whole = Capture(_LONGEST_OUTPUT), Capture(_LONGEST_RECORDED)
        try:
            argv = [_shell(), "-c", command]
            with self.start(
                argv, "check", tick, more_variables=more_variables, one_stream=True, within=bounds
            ) as child:
                child.send(b"", last=True)
                while data := child.read():
                    output.add(data)
                    whole.add(data)
                    on_output(data)
                if child.lost_guard:
                    raise Stopped("guard_killed")
                code = child.code
        except _OutOfTime:
            code = None
        except CannotStart as error:
            return CommandRun(command, 127, str(error))
        text = output.text(self.clean)
        if bounds and backend.failed_to_start(code, text):
            return CommandRun(command, 127, text)
        is_closed = self.settings.sandbox.hosts is not None
        refusals = self.refusals_in(text, bounds) if bounds and (code or is_closed) else []
        duration_s = time.monotonic() - started
        whole_output = whole.text(self.clean) if output.is_cut else ""
        return CommandRun(command, code, text, duration_s, whole_output, refusals=tuple(refusals))
