"""Long-lived gits that read objects, compare trees and move refs, so that each call starts none.

One that dies or is confused is dropped. The others end when this process does.
"""

import atexit
import os
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from layered.git.repository import QUIET, git, start_git

T = TypeVar("T")
_MOST_KEPT = 12
_END = b"the end of layered's request\n"  # `diff-tree` echoes a line that it does not know.
# By a folder's path and inode, since a worktree may be made again. The last one used comes last.
_idle: dict[tuple[Path, int, tuple[str, ...]], "subprocess.Popen[bytes]"] = {}
_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Stored:
    id: str = ""  # Empty if there is no such object.
    data: bytes = b""


def _ask(
    top: Path, command: tuple[str, ...], request: bytes, read: Callable[[IO[bytes]], T | None]
) -> T | None:
    try:
        key = top, top.stat().st_ino, command
        with _lock:
            server = _idle.pop(key, None)
        server = server or start_git(top, *command)
    except OSError:
        return None
    assert server.stdin
    assert server.stdout
    answer = None
    try:
        with suppress(BrokenPipeError):
            server.stdin.write(request)
            server.stdin.flush()
            answer = read(server.stdout)
    finally:
        with _lock:
            is_kept = answer is not None and _idle.setdefault(key, server) is server
            oldest = _idle.pop(next(iter(_idle))) if len(_idle) > _MOST_KEPT else None
        for spare in filter(None, [oldest, None if is_kept else server]):
            _end(spare)
    return answer


def read(top: Path, name: str) -> Stored:
    """The object that `name` stands for."""
    if "\n" in name:
        return Stored()
    return _ask(top, ("cat-file", "--batch"), os.fsencode(name) + b"\n", _stored) or Stored()


def compare(top: Path, old_tree: str, new_tree: str) -> bytes:
    """The raw rows of `git diff-tree -z` for two trees."""

    def rows(output: IO[bytes]) -> bytes | None:
        lines = []
        for line in output:
            lines.append(line)
            if line.endswith(_END):
                return b"".join(lines[1:]).removesuffix(_END) if lines[1:] else None
        return None

    command = "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"
    found = _ask(top, (*command, "--stdin"), f"{old_tree} {new_tree}\n".encode() + _END, rows)
    return git(top, *command, old_tree, new_tree) if found is None else found  # For git's error.


def update_refs(top: Path, orders: str) -> None:
    """Carry out orders in the form of `git update-ref --stdin`: all of them, or none."""

    def is_done(output: IO[bytes]) -> bool | None:
        return output.readline() + output.readline() == b"start: ok\ncommit: ok\n" or None

    command = *QUIET, "update-ref", "-m", "layered", "--stdin"
    if not _ask(top, command, os.fsencode(f"start\n{orders}commit\n"), is_done):
        git(top, *command, stdin=os.fsencode(orders))  # For git's own words on what is wrong.


def _stored(output: IO[bytes]) -> Stored | None:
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
