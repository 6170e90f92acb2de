"""Starts a program under a guard, and talks to it without ever blocking for long."""

import json
import math
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from layered.errors import StoreError
from layered.messages import _
from layered.system import guard, survivors
from layered.system.disk import Disk
from layered.system.locks import Lock
from layered.system.output import Capture

_TICK_S = 0.1
_CHUNK = 1 << 16


class CannotStart(Exception):
    pass


def find_program(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    if os.sep in name:
        return shutil.which(str(folder / os.path.expanduser(name)))
    found = shutil.which(name, path=env.get("PATH", os.defpath))
    return found and os.path.abspath(found)


def run_briefly(argv: list[str]) -> subprocess.CompletedProcess[bytes]:
    """Run a system's tool to its end. One that is missing or hangs has failed, and says why."""
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 127, b"", str(error).encode())


class _Guard:
    def __init__(self) -> None:
        self.link, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", guard.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                cwd="/",
            )
        since = survivors.start_time(self.process.pid)
        self.identity = survivors.Identity(os.urandom(12).hex(), survivors.boot_id(), since)
        self.dead = False

    def send(self, body: bytes, descriptors: list[int]) -> None:
        with suppress(ConnectionError):  # `receive` will say that it is dead.
            socket.send_fds(self.link, [len(body).to_bytes(guard.HEADER, "big")], descriptors)
            if body:
                self.link.sendall(body)

    def receive(self) -> dict[str, int | str | None]:
        line = b""
        with suppress(ConnectionError):
            while not line.endswith(b"\n") and (byte := self.link.recv(1)):
                line += byte
        if line.endswith(b"\n"):
            return dict(json.loads(line))
        self.dead = True
        survivors.end(self.identity)
        return {"exit": -9}

    def close(self) -> None:
        self.link.close()
        self.process.wait()


class Child:
    """A running program and its pipes.

    `tick` is called at least ten times a second while we wait, and may raise to stop the program.
    """

    def __init__(self, own_guard: _Guard, ends: list[int], tick: Callable[[], None]) -> None:
        self._guard = own_guard
        self._tick = tick
        self._input, __, self._errors = ends
        self._open = set(ends)
        for end in ends:
            os.set_blocking(end, False)
        self._unsent = b""
        self._unread = b""
        self._last_input = False
        self._ticked = self.heard_at = time.monotonic()
        self.stderr = Capture(32 * 1024)
        self.code: int | None = None

    @property
    def lost_guard(self) -> bool:
        return self._guard.dead

    def send(self, data: bytes, *, last: bool = False) -> None:
        self._unsent += data
        self._last_input = last
        self._write()

    def _write(self) -> None:
        if self._input in self._open:
            try:
                self._unsent = self._unsent[os.write(self._input, self._unsent) :]
            except BlockingIOError:
                return
            except BrokenPipeError:
                self._unsent = b""
                self._last_input = True
            if self._last_input and not self._unsent:
                self._close(self._input)

    def _close(self, end: int) -> None:
        self._open.remove(end)
        os.close(end)

    def read(self) -> bytes:
        """The next output. It is empty once the program and all that it started have ended."""
        self.wait_for_output(math.inf)
        data, self._unread = self._unread, b""
        return data

    def wait_for_output(self, timeout_s: float) -> bool:
        """Whether `read` would now return at once."""
        deadline = time.monotonic() + timeout_s
        while not self._unread and (self.code is None or self._open - {self._input}):
            if time.monotonic() >= deadline:
                return False
            if time.monotonic() - self._ticked >= _TICK_S and self.code is None:
                self._tick()
                self._ticked = time.monotonic()
            self._unread = self._pump(_TICK_S)
        return True

    def _pump(self, timeout_s: float) -> bytes:
        link = self._guard.link.fileno()
        readers = list(self._open - {self._input})
        if self.code is None:
            readers.append(link)
        writers = [self._input] if self._unsent and self._input in self._open else []
        readable, writable, __ = select.select(readers, writers, [], timeout_s)
        if writable:
            self._write()
        if self.code is not None and not readable:  # Held open from outside the guard's reach.
            for end in list(self._open):
                self._close(end)
        output = b""
        for end in readable:
            if end == link:
                code = self._guard.receive().get("exit")
                self.code = code if isinstance(code, int) else -9
            elif not (data := os.read(end, _CHUNK)):
                self._close(end)
            elif end == self._errors:
                self.stderr.add(data)
                self.heard_at = time.monotonic()
            else:
                output = data
                self.heard_at = time.monotonic()
        return output

    def finish(self, grace_s: float = 0) -> None:
        """Give the program `grace_s` to end by itself, and then end it."""
        if grace_s:  # An agent whose input closes on a pending prompt would call its model again.
            self.send(b"", last=True)
        deadline = time.monotonic() + grace_s
        while self.code is None and (left := deadline - time.monotonic()) > 0:
            self._pump(left)
        if self.code is None:
            self._guard.send(b"", [])
        while self.code is None:
            self._pump(_TICK_S)
        if self._errors in self._open:
            with suppress(BlockingIOError):
                self.stderr.add(os.read(self._errors, _CHUNK))
        for end in list(self._open):
            self._close(end)


class Supervisor:
    """Keeps guards ready, since starting one costs more than a quick task does.

    With a `control` folder, what runs is written down under `owner` for a later recovery.
    """

    def __init__(self, control: Disk | None = None, owner: str = "") -> None:
        self._control = control
        self._owner = owner
        self._idle: list[_Guard] = []
        self._locks: list[Lock] = []

    @contextmanager
    def holding(self, lock: Lock) -> Iterator[None]:
        """Have each guard share `lock`, so that it stays taken until the command is gone."""
        self._locks.append(lock)
        try:
            yield
        finally:
            self._locks.remove(lock)

    def _record(self, own_guard: _Guard) -> str:
        return f"processes/{self._owner}/{own_guard.identity.token}"

    def _note(self, own_guard: _Guard, pid: int = 0) -> None:
        own_guard.identity.pid = pid
        own_guard.identity.started = pid and survivors.start_time(pid)
        if self._control:
            self._control.write(self._record(own_guard), msgspec.json.encode(own_guard.identity))

    def _take(self) -> _Guard:
        with suppress(IndexError):
            while (own_guard := self._idle.pop()).process.poll() is not None:
                self._dismiss(own_guard)
            return own_guard
        own_guard = _Guard()
        try:
            self._note(own_guard)
        except StoreError:
            own_guard.close()
            raise
        return own_guard

    def _dismiss(self, own_guard: _Guard) -> None:
        own_guard.close()
        if self._control:
            with suppress(StoreError):
                self._control.remove(self._record(own_guard))

    @contextmanager
    def start(
        self,
        argv: list[str],
        folder: Path,
        env: Mapping[str, str],
        tick: Callable[[], None],
        *,
        one_stream: bool = False,
    ) -> Iterator[Child]:
        """Start a program under a guard. After the block, none of its processes is alive."""
        if not (program := find_program(argv[0], folder, env)):
            raise CannotStart(_("{argv} was not found, or is not executable", argv=argv[0]))
        own_guard = self._take()
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (os.pipe() for __ in "ioe")
        child = Child(own_guard, [our_in, our_out, our_err], tick)
        try:
            env = {**env, survivors.VARIABLE: own_guard.identity.token}
            order = {"program": program, "argv": argv, "folder": str(folder), "env": env}
            streams = [their_in, their_out, their_out if one_stream else their_err]
            locks = [lock.descriptor for lock in self._locks if lock.descriptor is not None]
            own_guard.send(json.dumps(order).encode(), streams + locks)
            for end in their_in, their_out, their_err:
                os.close(end)
            reply = own_guard.receive()
            if isinstance(pid := reply.get("pid"), int):
                self._note(own_guard, pid)
            else:
                child.code = -9
                if "error" in reply:
                    raise CannotStart(
                        _("{argv} cannot be started: {error}", argv=argv[0], error=reply["error"])
                    )
            yield child
        finally:
            child.finish()
            if own_guard.dead:
                self._dismiss(own_guard)
            else:
                self._idle.append(own_guard)

    def close(self) -> None:
        while self._idle:
            self._dismiss(self._idle.pop())
