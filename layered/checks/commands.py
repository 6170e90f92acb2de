"""Runs a task's acceptance commands."""

import shutil
import time
from dataclasses import dataclass
from functools import cache

from layered.agents.caller import Caller
from layered.contracts.units import spoken
from layered.contracts.wire import Progress, Question, Stopped
from layered.system.output import Capture
from layered.system.process import CannotStart


@dataclass(frozen=True, slots=True)
class CheckRun:
    command: str
    code: int | None  # None: it ran out of time.
    output: str = ""
    duration_s: float = 0

    @property
    def passed(self) -> bool:
        return self.code == 0


class _OutOfTime(Exception):
    pass


@cache
def _shell() -> str:
    """People write for bash. Without `pipefail`, a line means what it does in their terminal."""
    return shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin") or "/bin/sh"


def run_check(caller: Caller, command: str) -> CheckRun:
    """A check that runs out of time proves nothing either way, so the guardian decides."""
    said = [
        answer.option
        for answer in caller.answers
        if answer.request.kind == "check_timeout" and answer.request.subject == command
    ]
    limit_s = caller.settings.check_timeout * 2 ** said.count("retry")
    if "fail" in said:
        return CheckRun(command, None, duration_s=limit_s)
    run = run_command(caller, command, limit_s)
    if run.code is None:
        message = (
            f"This check did not end within {spoken(limit_s)}: {command}\n"
            f"`retry` runs it again with twice the time; `fail` counts it as failed.\n"
            f"{run.output[-1000:]}"
        )
        options = ["retry", "fail"]
        question = Question(
            kind="check_timeout", message=message.strip(), options=options, subject=command
        )
        caller.port.ask(question, wait=False)
    mark = "✓" if run.passed else "✗"
    told = f"{mark} {caller.clean(command)} (exit {run.code}, {spoken(run.duration_s)})"
    caller.port.emit(Progress("check", told))
    return run


def run_command(caller: Caller, command: str, limit_s: float) -> CheckRun:
    is_late, started = caller.clock(limit_s), time.monotonic()

    def tick() -> None:
        if is_late():
            raise _OutOfTime

    output, code = Capture(64 * 1024), None
    argv, env = [_shell(), "-c", command], caller.environment("check")
    try:
        with caller.supervisor.start(argv, caller.folder, env, tick, one_stream=True) as child:
            child.send(b"", last=True)
            while data := child.read():
                output.add(data)
            if child.lost_guard:
                raise Stopped("its guard was killed")
            code = child.code
    except _OutOfTime:
        pass
    except CannotStart as error:
        return CheckRun(command, 127, str(error))
    return CheckRun(command, code, output.text(caller.clean), time.monotonic() - started)
