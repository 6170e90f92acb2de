"""Long-lived gits that read objects, so that a change of many files starts no git for each.

One that dies or is confused is dropped. The others end when this process does.
"""

import atexit
import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from layered.git.repository import start_git

_MOST_KEPT = 12
# By a folder's path and inode, since a worktree may be made again. The last one used comes last.
_idle: dict[tuple[Path, int], "subprocess.Popen[bytes]"] = {}
_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Stored:
    id: str = ""  # Empty if there is no such object.
    data: bytes = b""


def read(top: Path, name: str) -> Stored:
    """The object that `name` stands for."""
    if "\n" in name:
        return Stored()
    try:
        key = top, top.stat().st_ino
        with _lock:
            server = _idle.pop(key, None)
        server = server or start_git(top, "cat-file", "--batch")
    except OSError:
        return Stored()
    assert server.stdin
    assert server.stdout
    answer = None
    try:
        with suppress(BrokenPipeError):
            server.stdin.write(os.fsencode(name) + b"\n")
            server.stdin.flush()
            answer = _answer(server.stdout)
    finally:
        with _lock:
            is_kept = answer is not None and _idle.setdefault(key, server) is server
            oldest = _idle.pop(next(iter(_idle))) if len(_idle) > _MOST_KEPT else None
        for spare in filter(None, [oldest, None if is_kept else server]):
            _end(spare)
    return answer or Stored()


def _answer(output: IO[bytes]) -> Stored | None:
    match output.readline().decode(errors="replace").split():
        case [object_id, _, size] if size.isdecimal():
            data = output.read(int(size) + 1)
            return Stored(object_id, data[:-1]) if len(data) > int(size) else None
        case [*_, "missing"]:
            return Stored()
    return None


def _end(server: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), server:  # Leaving closes its input, and waits for it.
        pass


@atexit.register
def _end_all() -> None:
    while _idle:
        _end(_idle.popitem()[1])


os.register_at_fork(after_in_child=_idle.clear)
