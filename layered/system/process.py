"""Starts a program under a guard, and talks to it without ever blocking for long."""

import json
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

from layered.system import guard, survivors
from layered.system.disk import Disk, StoreError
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
    """`tick` is called at least ten times a second while we wait, and may raise to stop it."""

    def __init__(self, keeper: _Guard, ends: list[int], tick: Callable[[], None]) -> None:
        self._guard, self._tick = keeper, tick
        self._input, _, self._errors = ends
        self._open = set(ends)
        for end in ends:
            os.set_blocking(end, False)
        self._unsent = b""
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
                self._unsent, self._last_input = b"", True
            if self._last_input and not self._unsent:
                self._close(self._input)

    def _close(self, end: int) -> None:
        self._open.remove(end)
        os.close(end)

    def read(self) -> bytes:
        """The next output. It is empty once the program and all that it started have ended."""
        while self.code is None or self._open - {self._input}:
            if time.monotonic() - self._ticked >= _TICK_S and self.code is None:
                self._tick()
                self._ticked = time.monotonic()
            if data := self._pump(_TICK_S):
                return data
        return b""

    def _pump(self, timeout_s: float) -> bytes:
        link = self._guard.link.fileno()
        readers = [*(self._open - {self._input}), *[link] * (self.code is None)]
        writers = [self._input] if self._unsent and self._input in self._open else []
        readable, writable, _ = select.select(readers, writers, [], timeout_s)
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
                output, self.heard_at = data, time.monotonic()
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
        self._control, self._owner = control, owner
        self._idle: list[_Guard] = []
        self.locks: list[Lock] = []  # A guard holds these for as long as its command lives.

    def _record(self, keeper: _Guard) -> str:
        return f"processes/{self._owner}/{keeper.identity.token}"

    def _note(self, keeper: _Guard, pid: int = 0) -> None:
        keeper.identity.pid, keeper.identity.started = pid, pid and survivors.start_time(pid)
        if self._control:
            self._control.write(self._record(keeper), msgspec.json.encode(keeper.identity))

    def _take(self) -> _Guard:
        with suppress(IndexError):
            while (keeper := self._idle.pop()).process.poll() is not None:
                self._dismiss(keeper)
            return keeper
        keeper = _Guard()
        try:
            self._note(keeper)
        except StoreError:
            keeper.close()
            raise
        return keeper

    def _dismiss(self, keeper: _Guard) -> None:
        keeper.close()
        if self._control:
            with suppress(StoreError):
                self._control.remove(self._record(keeper))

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
        """When the block is left, no process that the program started is alive."""
        if not (program := find_program(argv[0], folder, env)):
            raise CannotStart(f"{argv[0]} was not found, or is not executable")
        keeper = self._take()
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (os.pipe() for _ in "ioe")
        child = Child(keeper, [our_in, our_out, our_err], tick)
        try:
            env = {**env, survivors.VARIABLE: keeper.identity.token}
            order = {"program": program, "argv": argv, "folder": str(folder), "env": env}
            streams = [their_in, their_out, their_out if one_stream else their_err]
            locks = [lock.descriptor for lock in self.locks if lock.descriptor is not None]
            keeper.send(json.dumps(order).encode(), streams + locks)
            for end in their_in, their_out, their_err:
                os.close(end)
            reply = keeper.receive()
            if isinstance(pid := reply.get("pid"), int):
                self._note(keeper, pid)
            else:
                child.code = -9
                if "error" in reply:
                    raise CannotStart(f"{argv[0]} cannot be started: {reply['error']}")
            yield child
        finally:
            child.finish()
            if keeper.dead:
                self._dismiss(keeper)
            else:
                self._idle.append(keeper)

    def close(self) -> None:
        while self._idle:
            self._dismiss(self._idle.pop())
