"""The guard: a small process that runs one command at a time and ends every process it leaves.

Agent CLIs start their shells in new sessions, so killing a process group misses them. As a
subreaper the guard inherits every orphan instead. When its socket closes, for example because the
executor was killed, it ends them all, and only then lets go of the locks that it was handed.

It is run as a script, without site-packages: it imports nothing of layered.
"""

import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_GRACE_S = 2.0
_PATIENCE_S = 30
HEADER = 4  # A message is its length and its JSON. An empty one means "stop the command".
# The tests set the variable, to run what other systems run.
IS_LINUX = sys.platform == "linux" and "LAYERED_POSIX_ONLY" not in os.environ


def become_subreaper() -> None:
    """Make this process the parent of its orphaned descendants, on Linux.

    Elsewhere (macOS), a process that left its group and lost its parent cannot be found.
    """
    if IS_LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER


def parents() -> dict[int, int]:
    if not IS_LINUX:
        with os.popen("/bin/ps -axo pid=,ppid=") as rows:
            return {int(pid): int(parent) for pid, parent in map(str.split, rows)}
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            found[int(name)] = int(file.read().rpartition(b")")[2].split()[1])
    return found


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in parents().items():
        children.setdefault(parent, []).append(pid)
    found = list(children.get(os.getpid(), []))
    for pid in found:  # The list grows as it is walked.
        found += children.get(pid, [])
    return found


def terminate(left: Callable[[], list[int] | None]) -> None:
    """End processes until `left` gives None: with SIGTERM, and after a grace with SIGKILL."""
    deadline = time.monotonic() + _GRACE_S
    warned = set()
    # Another user's process, or one that is stuck in the kernel, would never go.
    while (pids := left()) is not None and time.monotonic() < deadline + _PATIENCE_S:
        late = time.monotonic() > deadline
        for pid in pids:
            if late or pid not in warned:
                warned.add(pid)
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
        time.sleep(0.01)


class Command:
    def __init__(self, order: dict[str, Any], streams: list[int]) -> None:
        os.chdir(order["folder"])
        try:
            self.pid = os.posix_spawn(
                order["program"],
                order["argv"],
                order["env"],
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, to) for to, fd in enumerate(streams)],
                setsid=True,
                setsigdef=[signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP],
            )
        finally:
            os.chdir("/")
        self.code: int | None = None

    def reap(self) -> bool:
        """Collect the children that have exited, and return whether any child is left."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if pid == self.pid:
                    self.code = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return False

    def end(self) -> None:
        """End every descendant."""
        for _ in range(5):  # A sandbox's first process outlives its command by a moment.
            if self.code is not None and self.reap():
                time.sleep(0.001)
        terminate(lambda: descendants() if self.reap() else None)
        if not IS_LINUX:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)


def receive(link: socket.socket) -> tuple[bytes, list[int]]:
    header, descriptors, _, _ = socket.recv_fds(link, HEADER, 16)
    if len(header) < HEADER:
        raise EOFError
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    size = int.from_bytes(header, "big")
    body = b""
    while len(body) < size:
        if not (more := link.recv(size - len(body))):
            raise EOFError
        body += more
    return body, descriptors


def run(link: socket.socket, wakeup: int, order: dict[str, Any], descriptors: list[int]) -> Any:
    """Run one command until it exits or is stopped, and return the message that reports its end.

    The first three `descriptors` are its stdin, stdout and stderr. The rest are locks.
    """
    try:
        command = Command(order, descriptors[:3])
    except (OSError, ValueError) as error:
        return {"error": getattr(error, "strerror", None) or str(error)}
    finally:
        for descriptor in descriptors[:3]:
            os.close(descriptor)
    try:
        link.sendall(json.dumps({"pid": command.pid}).encode() + b"\n")
        while command.reap() and command.code is None:
            ready = select.select([link.fileno(), wakeup], [], [])[0]
            if link.fileno() in ready or signal.SIGTERM in os.read(wakeup, 4096):
                break
    finally:
        command.end()
    return {"exit": command.code}


def main() -> None:
    become_subreaper()
    link = socket.socket(fileno=int(sys.argv[1]))
    link.set_inheritable(False)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    for number in signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: None)
    with suppress(EOFError, ConnectionError):
        while True:
            body, descriptors = receive(link)
            if body:
                outcome = run(link, wakeup, json.loads(body), descriptors)
                for lock in descriptors[3:]:
                    os.close(lock)
                link.sendall(json.dumps(outcome).encode() + b"\n")


if __name__ == "__main__":
    main()
