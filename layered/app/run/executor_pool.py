"""The executor processes that `run` starts. They end when it does, however it ends."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from layered.checkout.tracking.ignore_rules import matcher
from layered.contracts.models import Result
from layered.contracts.reader import parse
from layered.contracts.templates import Templates
from layered.contracts.writer import render
from layered.errors import InvalidError
from layered.messages import _, speak
from layered.secrets import cleaner_for
from layered.store import locate
from layered.store.workspace import Workspace
from layered.strategic.dispatching import ExecutorPool, wanted_lanes
from layered.tactical.loop import Executor

_START_S = 30
_MOST_FAILURES = 3  # In a row.
_MOST_KILLS = 10  # In a row, with no task ending in between.


class LocalPool(ExecutorPool):
    is_remote = False

    def __init__(self, ws: Workspace, size: int) -> None:
        self._ws = ws
        self._size = size
        self._wake: Callable[[], None] = lambda: None
        self._members: dict[int, subprocess.Popen[bytes]] = {}
        self._due: dict[int, float] = {}  # When each lane should have its executor.
        self._deaths: list[int] = []  # Exit codes, since a task last ended.
        self._ended = 0

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        wanted = wanted_lanes(self._ws, self._size, blocked_lanes)
        served = self._ws.control.served_lanes()
        self._due |= dict.fromkeys(served, 0)
        for process in {one for one in self._members.values() if one.poll() is not None}:
            self._members = {n: other for n, other in self._members.items() if other is not process}
            self._count_exit(process)
        for lane, process in list(self._members.items()):
            is_shared = list(self._members.values()).count(process) > 1
            if is_shared and lane not in served and time.monotonic() > self._due[lane]:
                del self._members[lane]  # A fork has died, and its siblings go on.
            elif not is_shared and lane not in wanted:
                _stop_process(self._members.pop(lane))
        if lanes := sorted(wanted.difference(self._members, served)):
            self._members |= dict.fromkeys(lanes, self._start(lanes))
            self._due |= dict.fromkeys(lanes, time.monotonic() + _START_S)

    def _count_exit(self, process: "subprocess.Popen[bytes]") -> None:
        _stop_process(process)
        if (ended := len(self._ws.ledger.ended)) != self._ended:
            self._deaths, self._ended = [], ended
        (codes := self._deaths).append(process.returncode)
        if sum(code > 0 for code in codes) >= _MOST_FAILURES or len(codes) >= _MOST_KILLS:
            raise InvalidError(
                _(
                    "the executor keeps ending (last with code {returncode})",
                    returncode=process.returncode,
                ),
                fix=_("mend the error above, and start again; the task is back in the queue"),
            )

    def _start(self, lanes: list[int]) -> "subprocess.Popen[bytes]":
        ws = self._ws
        # -P: a json.py in the project must not take the place of the real one.
        command = [sys.executable, "-P", "-m", "layered", "-w", str(ws.root)]
        process = subprocess.Popen(
            [*command, "work", "--lane", str(lanes[0]), "--crew"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        assert process.stdin
        # As they were at the start: an agent may have changed the files since.
        configuration = ws.settings_data, ws.settings, ws.project, ws.templates.overrides, lanes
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


def join(named: str | None) -> Executor:
    """The executor for this child of `run`, with the settings that `run` sent. It ends with it."""
    with open(0, "rb", closefd=False) as pipe:
        try:
            data, settings, project, overrides, lanes = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):  # `run` has ended already.
            raise SystemExit(0) from None
    ws = Workspace(locate.find(named)).configured(data, settings, project, Templates(overrides))
    speak(ws.language)
    executor = Executor(ws, _fork_for(ws, lanes) if lanes[1:] else lanes[0])
    _after(lambda: os.read(0, 1), executor.stop)
    return executor


def _fork_for(ws: Workspace, lanes: list[int]) -> int:
    """Return its lane in each fork. What all of them need is loaded once. No thread runs yet."""
    ws.refresh()
    ws.templates.prepare(ws.language)
    sample = render(Result(language=ws.language, status="done"), ws.templates)
    parse(cleaner_for(ws.settings, ws.top)(sample))  # Loads the parser and the shapes of keys.
    matcher()  # Imports pathspec.
    gc.freeze()  # Or each fork's collector would copy the pages that they share.
    for lane in lanes:
        if os.fork() == 0:
            return lane
    codes = [os.waitstatus_to_exitcode(os.wait()[1]) for __ in lanes]
    os._exit(1 if 1 in codes else 0)


def _after(wait: Callable[[], object], then: Callable[[], None]) -> None:
    def both() -> None:
        wait()
        then()

    threading.Thread(target=both, daemon=True).start()
