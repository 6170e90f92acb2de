"""The executor processes that `run` starts. They end when it does, however it ends."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from layered.contracts.templates import Templates
from layered.errors import InvalidError
from layered.messages import _, speak
from layered.store import locate
from layered.store.workspace import Workspace
from layered.strategic.dispatching import ExecutorPool, wanted_lanes
from layered.tactical.loop import Executor

_MOST_FAILURES = 3  # In a row, of one lane's executor.
_MOST_KILLS = 10  # In a row, with no task ending in between.


class LocalPool(ExecutorPool):
    is_remote = False

    def __init__(self, ws: Workspace, size: int) -> None:
        self._ws = ws
        self._size = size
        self._wake: Callable[[], None] = lambda: None
        self._members: dict[int, subprocess.Popen[bytes]] = {}
        self._deaths: dict[int, list[int]] = {}  # Exit codes by lane, since a task last ended.
        self._ended = 0

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        wanted = wanted_lanes(self._ws, self._size, blocked_lanes)
        for lane, process in list(self._members.items()):
            if process.poll() is not None:
                self._count_exit(lane)
            elif lane not in wanted:
                _stop_process(self._members.pop(lane))
        for lane in sorted(wanted.difference(self._members, self._ws.control.served_lanes())):
            self._members[lane] = self._start(lane)

    def _count_exit(self, lane: int) -> None:
        _stop_process(process := self._members.pop(lane))
        if (ended := len(self._ws.ledger.ended)) != self._ended:
            self._deaths = {}
            self._ended = ended
        codes = self._deaths.setdefault(lane, [])
        codes.append(process.returncode)
        if sum(code > 0 for code in codes) >= _MOST_FAILURES or len(codes) >= _MOST_KILLS:
            raise InvalidError(
                _(
                    "the executor keeps ending (last with code {returncode})",
                    returncode=process.returncode,
                ),
                fix=_("mend the error above, and start again; the task is back in the queue"),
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
        # As they were at the start: an agent may have changed the files since.
        configuration = ws.settings_data, ws.settings, ws.project, ws.overrides
        with suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as pipe:
            pickle.dump(configuration, pipe)
        _after(process.wait, self._wake)
        return process

    def stop(self) -> None:
        for process in self._members.values():
            assert process.stdin
            process.stdin.close()
        while self._members:
            _stop_process(self._members.popitem()[1])


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:  # Stopped or stuck. Its guard ends its agent.
        process.kill()
        process.wait()


def join(named: str | None, lane: int) -> Executor:
    """The executor for this child of `run`, with the settings that `run` sent. It ends with it."""
    with open(0, "rb", closefd=False) as pipe:
        try:
            data, settings, project, overrides = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):  # `run` has ended already.
            raise SystemExit(0) from None
    ws = Workspace(locate.find(named)).configured(data, settings, project, Templates(overrides))
    speak(ws.language)
    executor = Executor(ws, lane)
    _after(lambda: os.read(0, 1), executor.stop)
    return executor


def _after(wait: Callable[[], object], then: Callable[[], None]) -> None:
    def both() -> None:
        wait()
        then()

    threading.Thread(target=both, daemon=True).start()
