"""The executor processes that `run` starts. They end when it does, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from layered.errors import InvalidError
from layered.store.workspace import Workspace

_MOST_FAILURES = 3  # In a row, of one lane's executor.
_MOST_KILLS = 10  # In a row, with no task ending in between.


class _Briefing(msgspec.Struct):
    """The settings as they were at the start: an agent may have changed the files since."""

    settings: bytes
    templates: dict[str, str]
    project: str
    allowed: list[str]
    unattended: bool


class Crew:
    def __init__(
        self, ws: Workspace, size: int, wake: Callable[[], None], *, unattended: bool
    ) -> None:
        self._ws, self._size, self._wake = ws, size, wake
        self._unattended = unattended
        self._members: dict[int, subprocess.Popen[bytes]] = {}
        self._deaths: list[int] = []
        self._ended = 0

    def staff(self, held: set[int]) -> None:
        """Keep enough executors, on lanes that no draft or broken file holds."""
        ws = self._ws
        for lane, process in list(self._members.items()):
            if process.poll() is not None:
                self._bury(self._members.pop(lane))
        busy = {number for number, lane in ws.ledger.lanes.items() if lane.task}
        wanted = [n for n in range(1, self._size + len(held) + 1) if n not in held][: self._size]
        for lane in {*wanted, *busy} - self._members.keys():
            if not ws.control.lane_lock(lane).is_held():
                self._members[lane] = self._start(lane)
        for lane in self._members.keys() - {*wanted, *busy}:
            _dismiss(self._members.pop(lane))

    def _bury(self, process: "subprocess.Popen[bytes]") -> None:
        _dismiss(process)
        if (ended := len(self._ws.ledger.ended)) != self._ended:
            self._deaths, self._ended = [], ended
        self._deaths.append(process.returncode)
        if (
            sum(code > 0 for code in self._deaths) >= _MOST_FAILURES
            or len(self._deaths) >= _MOST_KILLS
        ):
            raise InvalidError(
                f"the executor keeps ending (last with code {process.returncode})",
                fix="mend the error above, and start again; the task is back in the queue",
            )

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
        briefing = _Briefing(
            ws.settings_data,
            ws.overrides,
            str(ws.project),
            ws.settings.allow_commands,
            self._unattended,
        )
        with suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(briefing) + b"\n")
        _after(process.wait, self._wake)
        return process

    def dismiss(self) -> None:
        for process in self._members.values():
            assert process.stdin
            process.stdin.close()
        while self._members:
            _dismiss(self._members.popitem()[1])


def _dismiss(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:  # Stopped or stuck. Its guard ends its agent.
        process.kill()
        process.wait()


def join(ws: Workspace) -> Callable[[Callable[[], None]], None]:
    """In an executor that `run` started: take its settings. The result ties `stop` to its life."""
    line = b""
    while not line.endswith(b"\n"):
        if not (more := os.read(0, 1 << 16)):
            raise SystemExit(0)
        line += more
    briefing = msgspec.json.decode(line, type=_Briefing)
    ws.settings_data, ws.overrides = briefing.settings, briefing.templates
    ws.project = Path(briefing.project)
    ws.settings.grant(briefing.allowed, unattended=briefing.unattended)
    return lambda stop: _after(lambda: os.read(0, 1), stop)


def _after(wait: Callable[[], object], then: Callable[[], None]) -> None:
    def both() -> None:
        wait()
        then()

    threading.Thread(target=both, daemon=True).start()
