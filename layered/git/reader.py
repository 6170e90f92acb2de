"""Reads objects by their ID through one long-lived `git cat-file`, and starts no git for each."""

import atexit
import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from layered.git.repository import start_git

_MOST_KEPT = 4
_lock = threading.Lock()
_readers: dict[Path, "subprocess.Popen[bytes]"] = {}  # The one that was used last comes last.


@dataclass(frozen=True, slots=True)
class Stored:
    id: str
    kind: str
    data: bytes


def read(top: Path, name: str) -> Stored | None:
    """The object that `name` stands for, or None if there is none. `name` begins with an ID."""
    with _lock:
        # A reader that has lived for a while may have lost its repository.
        return (top in _readers and _ask(top, name)) or _ask(top, name)


def _ask(top: Path, name: str) -> Stored | None:
    reader = _readers.pop(top, None) or start_git(top, "cat-file", "--batch")
    assert reader.stdin
    assert reader.stdout
    found = None
    try:
        with suppress(BrokenPipeError):
            reader.stdin.write(os.fsencode(name) + b"\n")
            reader.stdin.flush()
        match reader.stdout.readline().decode(errors="replace").split():
            case [object_id, kind, size] if size.isdecimal():
                data = reader.stdout.read(int(size) + 1)
                found = Stored(object_id, kind, data[:-1]) if len(data) > int(size) else None
    finally:
        if found:
            _readers[top] = reader
        else:
            _end(reader)
    if len(_readers) > _MOST_KEPT:
        _end(_readers.pop(next(iter(_readers))))
    return found


def _end(reader: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), reader:
        reader.kill()


@atexit.register
def _end_all() -> None:
    while _readers:
        _end(_readers.popitem()[1])
