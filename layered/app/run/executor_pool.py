"""The executor processes that `run` starts. They end when it does, however it ends."""

import gc
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import msgspec

from layered.checkout.checkout import git_top
from layered.checkout.commits.message import commit_message
from layered.contracts.models import Result, Task
from layered.contracts.reader import parse
from layered.contracts.templates import Templates
from layered.contracts.writer import render
from layered.errors import InvalidError, LayeredError, out_of_resources
from layered.messages import _, speak
from layered.settings.loading import load
from layered.settings.schema import NAME
from layered.state.entries import Entry
from layered.store.workspace import Workspace
from layered.strategic.dispatching import wanted_lanes

_MOST_FAILURES = 3  # In a row, of one lane's executor.
_START_S = 30
_MOST_KILLS = 10  # In a row, with no task ending in between.
Tie = Callable[[Callable[[], None]], None]  # Has a function called when `run` has ended.


class _StartMessage(msgspec.Struct):
    """The settings as they were at the start: an agent may have changed the files since."""

    settings: bytes
    templates: dict[str, str]
    project: str
    allowed: list[str]
    unattended: bool
    lanes: list[int]


class LocalPool:
    is_remote = False

    def __init__(self, ws: Workspace, size: int, *, unattended: bool) -> None:
        self._ws = ws
        self._size = size
        self._unattended = unattended
        self._wake: Callable[[], None] = lambda: None
        self._members: dict[int, subprocess.Popen[bytes]] = {}
        self._due: dict[int, float] = {}  # When each lane should have its executor.
        self._deaths: list[int] = []
        self._ended = 0

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def runnable(self, ready: list[Entry]) -> list[Entry]:
        return ready

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        ws = self._ws
        served = set(ws.control.served_lanes())
        for process in {
            process for process in self._members.values() if process.poll() is not None
        }:
            self._members = {n: other for n, other in self._members.items() if other is not process}
            self._count_exit(process)
        for lane in list(self._members):
            if lane in served:
                self._due[lane] = 0
            elif self._is_shared(lane) and time.monotonic() > self._due[lane]:
                del self._members[lane]  # A fork has died, and its siblings go on.
        wanted = wanted_lanes(ws, self._size, blocked_lanes)
        if lanes := sorted(wanted - self._members.keys() - served):
            self._members |= dict.fromkeys(lanes, self._start(lanes))
            self._due |= dict.fromkeys(lanes, time.monotonic() + _START_S)
        for lane in self._members.keys() - wanted:
            if not self._is_shared(lane):
                _stop_process(self._members.pop(lane))

    def _is_shared(self, lane: int) -> bool:
        return list(self._members.values()).count(self._members[lane]) > 1

    def _count_exit(self, process: "subprocess.Popen[bytes]") -> None:
        _stop_process(process)
        if (ended := len(self._ws.ledger.ended)) != self._ended:
            self._deaths = []
            self._ended = ended
        self._deaths.append(process.returncode)
        if (
            sum(code > 0 for code in self._deaths) >= _MOST_FAILURES
            or len(self._deaths) >= _MOST_KILLS
        ):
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
        message = _StartMessage(
            ws.settings_data,
            ws.templates.overrides,
            str(ws.project),
            ws.settings.allow_commands,
            self._unattended,
            lanes,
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


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:  # Stopped or stuck. Its guard ends its agent.
        process.kill()
        process.wait()


def join(root: Path, serve: Callable[[Workspace, int, Tie], None]) -> None:
    """Read the settings that `run` sent to this child process, and `serve` its lanes."""
    line = b""
    while not line.endswith(b"\n"):
        if not (more := os.read(0, 1 << 16)):
            raise SystemExit(0)
        line += more
    message = msgspec.json.decode(line, type=_StartMessage)
    settings = load(message.settings, root / NAME)
    settings = settings.granting(message.allowed, unattended=message.unattended)
    templates = Templates(message.templates)
    ws = Workspace(root).configured(message.settings, settings, Path(message.project), templates)

    speak(ws.language)

    def tie(stop: Callable[[], None]) -> None:
        _after(lambda: os.read(0, 1), stop)

    if len(message.lanes) == 1:
        serve(ws, message.lanes[0], tie)
        return
    # Starting Python once and forking saves a third of a second a lane. No thread runs yet.
    parse(render(Result(language=ws.language, status="done")))
    ws.refresh()
    if top := git_top(ws.project):
        commit_message(top, Task(title="x"), templates, ws.settings)
    gc.freeze()  # Or each fork's collector would copy the pages that they share.
    for lane in message.lanes:
        if os.fork() == 0:
            _serve_and_exit(partial(serve, ws, lane, tie))
    codes = [os.waitstatus_to_exitcode(os.wait()[1]) for __ in message.lanes]
    os._exit(1 if 1 in codes else 0)  # It has nothing to save, and `run` waits for it.


def _serve_and_exit(serve: Callable[[], None]) -> NoReturn:
    code = 1
    try:
        serve()
        code = 0
    except (LayeredError, OSError) as error:
        print(error, file=sys.stderr)
    except Exception as error:
        print(out_of_resources(error) or traceback.format_exc(), file=sys.stderr)
    finally:
        os._exit(code)


def _after(wait: Callable[[], object], then: Callable[[], None]) -> None:
    def both() -> None:
        wait()
        then()

    threading.Thread(target=both, daemon=True).start()
