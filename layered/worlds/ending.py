"""Ends what a world has made. It is written down first, so that it also ends after `kill -9`.

Run as a program, this waits until its parent is gone, and then ends what that has left.
"""

import atexit
import os
import shutil
import sys
import time
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired, run

import msgspec

from layered.system.disk import Disk
from layered.system.locks import Lock
from layered.system.state_home import HOME_VARIABLE, state_home, trees_home
from layered.worlds import databases
from layered.worlds.services import Database

_TEARDOWN_S = 120


class Command(msgspec.Struct):
    argv: list[str]
    folder: str
    variables: dict[str, str]


class _Record(msgspec.Struct):
    databases: list[Database] = []
    teardown: list[Command] = []


def worlds_disk() -> Disk:
    return Disk(state_home() / "worlds", private=True)


class Belongings:
    """What a world or a template has. It stays for as long as some process holds it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = trees_home() / "_worlds" / name
        self._disk, self._file = worlds_disk(), f"{name}.json"
        self._lock = Lock(self._disk, name)

    def hold(self) -> None:
        if self._lock.descriptor is None:
            _watch_over(os.getpid())
            self._lock.take(wait_s=None, shared=True)
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.add()

    def add(self, database: Database | None = None, teardown: Command | None = None) -> None:
        record = self._disk.load(self._file, _Record) or _Record()
        record.databases += [database] if database and database not in record.databases else []
        record.teardown += [teardown] if teardown else []
        self._disk.write(self._file, msgspec.json.encode(record), durable=True)

    def end(self, wait_s: float = 0) -> None:
        """Let go, and end it all unless another process holds it."""
        self._lock.release()
        if not self._disk.stat(self._file) or not self._lock.take(wait_s=wait_s):
            return
        try:
            record = self._disk.load(self._file, _Record) or _Record()
            for command in record.teardown:
                with suppress(OSError, TimeoutExpired):
                    run(
                        command.argv,
                        cwd=command.folder,
                        env=command.variables,
                        stdin=DEVNULL,
                        stdout=DEVNULL,
                        stderr=DEVNULL,
                        timeout=_TEARDOWN_S,
                    )
            self._disk.write(self._file, msgspec.json.encode(_Record(record.databases)))
            shutil.rmtree(self.folder, ignore_errors=True)
            with suppress(databases.CannotCopy):  # While its server is down, the record stays.
                for database in record.databases:
                    databases.drop(database)
                self._disk.remove(self._file)
                self._disk.remove(f"locks/{self.name}")
        finally:
            self._lock.release()


held_for_the_run: dict[str, Belongings] = {}


def sweep() -> None:
    """End all that no living process needs any more."""
    while held_for_the_run:
        held_for_the_run.popitem()[1].end()
    for name in (name for name in worlds_disk().names("") if name.endswith(".json")):
        Belongings(name.removesuffix(".json")).end()


@cache
def _watch_over(pid: int) -> "Popen[bytes]":
    atexit.register(sweep)
    return Popen(
        [sys.executable, "-P", "-m", __name__],
        cwd="/",
        env={**os.environ, HOME_VARIABLE: str(state_home())},
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        start_new_session=True,
    )


if __name__ == "__main__":
    sys.stdin.read()
    time.sleep(0.2)  # The locks of a process that dies may be freed after its pipe.
    sweep()
