"""The executor processes that `run` starts. They end when it does, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from layered.contracts.templates import Templates
from layered.errors import InvalidError
from layered.messages import _, speak
from layered.settings.loading import load
from layered.settings.schema import NAME
from layered.state.entries import Entry
from layered.store import locate
from layered.store.workspace import Configuration, Workspace
from layered.strategic.dispatching import wanted_lanes

if TYPE_CHECKING:
    from layered.tactical.loop import Executor

_MOST_FAILURES = 3  # In a row, of one lane's executor.
_MOST_KILLS = 10  # In a row, with no task ending in between.


class _StartMessage(msgspec.Struct):
    """The settings as they were at the start: an agent may have changed the files since."""

    settings: bytes
    templates: dict[str, str]
    project: str
    allowed: list[str]
    unattended: bool


class LocalPool:
    is_remote = False

    def __init__(self, ws: Workspace, size: int, *, unattended: bool) -> None:
        self._ws = ws
        self._size = size
        self._unattended = unattended
        self._wake: Callable[[], None] = lambda: None
        self._members: dict[int, subprocess.Popen[bytes]] = {}
        self._deaths: dict[int, list[int]] = {}  # The exit codes, by lane.
        self._ended = 0

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def runnable(self, ready: list[Entry]) -> list[Entry]:
        return ready

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        ws = self._ws
        for lane in [lane for lane, one in self._members.items() if one.poll() is not None]:
            self._count_exit(lane, _stop_process(self._members.pop(lane)))
        wanted = wanted_lanes(ws, self._size, blocked_lanes)
        for lane in sorted(wanted - self._members.keys() - set(ws.control.served_lanes())):
            self._members[lane] = self._start(lane)
        for lane in self._members.keys() - wanted:
            _stop_process(self._members.pop(lane))

    def _count_exit(self, lane: int, code: int) -> None:
        if (ended := len(self._ws.ledger.ended)) != self._ended:
            self._deaths = {}
            self._ended = ended
        codes = self._deaths[lane] = [*self._deaths.get(lane, []), code]
        if sum(one > 0 for one in codes) >= _MOST_FAILURES or len(codes) >= _MOST_KILLS:
            problem = _("the executor keeps ending (last with code {returncode})", returncode=code)
            fix = _("mend the error above, and start again; the task is back in the queue")
            raise InvalidError(problem, fix=fix)

    def _start(self, lane: int) -> "subprocess.Popen[bytes]":
        ws = self._ws
        # -P: a json.py in the project must not take the place of the real one.
        command = [sys.executable, "-P", "-m", "layered", "-w", str(ws.root)]
        process = subprocess.Popen(
            [*command, "work", "--lane", str(lane), "--crew"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        assert process.stdin
        message = _StartMessage(
            ws.settings_data,
            ws.overrides,
            str(ws.project),
            ws.settings.allow_commands,
            self._unattended,
        )
        with suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(message) + b"\n")
        _after(process.wait, self._wake)
        return process

    def stop(self) -> None:
        for process in self._members.values():
            assert process.stdin
            process.stdin.close()
        while self._members:
            _stop_process(self._members.popitem()[1])


def _stop_process(process: "subprocess.Popen[bytes]") -> int:
    assert process.stdin
    process.stdin.close()
    try:
        return process.wait(20)
    except subprocess.TimeoutExpired:  # Stopped or stuck. Its guard ends its agent.
        process.kill()
        return process.wait()


def join(named: str | None, lane: int) -> "Executor":
    """Make a child process's executor, with the settings that `run` sent. It stops with `run`."""
    from layered.tactical.loop import Executor

    root = locate.find(named)
    line = b""
    while not line.endswith(b"\n"):
        if not (more := os.read(0, 1 << 16)):
            raise SystemExit(0)
        line += more
    message = msgspec.json.decode(line, type=_StartMessage)
    settings = load(message.settings, root / NAME)
    settings = settings.granting(message.allowed, unattended=message.unattended)
    templates = Templates(message.templates)
    ws = Workspace(
        root, Configuration(message.settings, settings, Path(message.project), templates)
    )
    speak(ws.language)
    executor = Executor(ws, lane)
    _after(lambda: os.read(0, 1), executor.stop)
    return executor


def _after(wait: Callable[[], object], then: Callable[[], None]) -> None:
    def both() -> None:
        wait()
        then()

    threading.Thread(target=both, daemon=True).start()
