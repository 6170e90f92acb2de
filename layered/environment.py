"""The one way to start a process for a task: its variables, its supervision and its redaction.

Agents, checks, set-up commands and git hooks all start here, so they all see the same world.
"""

import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from layered.contracts.outcomes import Fault, Outcomes
from layered.contracts.stops import Stopped
from layered.contracts.wire import Port
from layered.settings.schema import Settings
from layered.store.control import HOME_VARIABLE, WORKSPACE_VARIABLE, state_home
from layered.system.output import Capture, Cleaner
from layered.system.process import CannotStart, Child, Supervisor

_DEPTH_VARIABLE = "LAYERED_DEPTH"
# Claude Code marks its children with the first two, and refuses to start when it sees them.
_NOT_INHERITED = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "LAYERED_TOKEN", "PYTEST_CURRENT_TEST")
_LONGEST_OUTPUT = 64 * 1024


def depth() -> int:
    """How many runs of layered this process is inside."""
    text = os.environ.get(_DEPTH_VARIABLE, "0")
    return int(text) if text.isdecimal() else 0


def cleaner_for(settings: Settings) -> Cleaner:
    """Redacts the secrets of this process and of every agent's `env`."""
    return Cleaner(os.environ, *(agent.env for agent in settings.agents.values()))


@dataclass(frozen=True, slots=True)
class CommandRun:
    command: str
    code: int | None  # None: it ran out of time.
    output: str = ""
    duration_s: float = 0
    # The rest is for a check.
    outcomes: Outcomes | None = None  # Where its runner reported them.
    fault: Fault = ""
    flaky: tuple[str, ...] = ()  # Tests that failed, and passed when it was run once more.
    is_excused: bool = False  # It is a check of the whole project, and was just as red before.

    @property
    def passed(self) -> bool:
        return self.is_excused or (self.code == 0 and not self.fault)


class _OutOfTime(Exception):
    pass


@cache
def _shell() -> str:
    """People write for bash. Without `pipefail`, a line means what it does in their terminal."""
    return shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin") or "/bin/sh"


@dataclass(frozen=True, kw_only=True)
class Environment:
    settings: Settings
    folder: Path
    port: Port
    supervisor: Supervisor
    task_id: str
    attempt: int
    workspace: Path | None = None  # Lets `layered ask` find its way back.
    variables: Mapping[str, str] = field(default_factory=dict)  # What the checkout needs.

    @cached_property
    def clean(self) -> Cleaner:
        return cleaner_for(self.settings)

    def variables_for(self, role: str) -> dict[str, str]:
        kept_back = (*_NOT_INHERITED, self.settings.cluster.api_key_env)
        found = {name: text for name, text in os.environ.items() if name not in kept_back}
        if self.workspace:
            found[WORKSPACE_VARIABLE] = str(self.workspace)
            found[HOME_VARIABLE] = str(state_home())
        return found | {
            **self.variables,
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
    ) -> AbstractContextManager[Child]:
        """Start a program under a guard. When the block is left, all its processes are gone."""
        variables = {**self.variables_for(role), **(more_variables or {})}
        return self.supervisor.start(argv, self.folder, variables, tick, one_stream=one_stream)

    def run(
        self,
        command: str,
        limit_s: float | None = None,
        more_variables: Mapping[str, str] | None = None,
        on_output: Callable[[bytes], None] = lambda data: None,
    ) -> CommandRun:
        """Run a shell command to its end, for at most `limit_s` or else `check_timeout`."""
        is_late = self.clock(limit_s or self.settings.check_timeout)
        started = time.monotonic()

        def tick() -> None:
            if is_late():
                raise _OutOfTime

        output = Capture(_LONGEST_OUTPUT)
        try:
            argv = [_shell(), "-c", command]
            with self.start(
                argv, "check", tick, more_variables=more_variables, one_stream=True
            ) as child:
                child.send(b"", last=True)
                while data := child.read():
                    output.add(data)
                    on_output(data)
                if child.lost_guard:
                    raise Stopped("guard_killed")
                code = child.code
        except _OutOfTime:
            code = None
        except CannotStart as error:
            return CommandRun(command, 127, str(error))
        return CommandRun(command, code, output.text(self.clean), time.monotonic() - started)
