"""Lets checks in a repository's worktrees run side by side, or one of them alone.

Checks that share a port, a database or a cache can fail each other. The locks are the
repository's, so they hold across lanes, the merge queue and workspaces.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from layered.contracts.stops import Stopped
from layered.contracts.wire import Port
from layered.system.locks import Lock
from layered.system.state_home import private_folder


class Turns:
    def __init__(self, repository: Path) -> None:
        self._folder = private_folder(repository)

    @contextmanager
    def alone(self, port: Port) -> Iterator[None]:
        # Holding the door keeps new checks out, or this one might wait for ever.
        with self._held("checks-door", port), self._held("checks", port):
            yield

    @contextmanager
    def beside_others(self, port: Port) -> Iterator[Callable[[], bool]]:
        """Yields a function that says whether another check has run meanwhile."""
        running = Lock(self._folder, "checks")
        mark = os.urandom(8)
        with self._held("checks-door", port):
            found_company = not running.take()
            running.release()
            running.take(wait_s=None, shared=True)
            assert running.descriptor is not None
            descriptor = running.descriptor
            os.pwrite(descriptor, mark, 16)
        try:
            yield lambda: found_company or os.pread(descriptor, len(mark), 16) != mark
        finally:
            running.release()

    @contextmanager
    def _held(self, name: str, port: Port) -> Iterator[None]:
        lock = Lock(self._folder, name)
        while not lock.take(wait_s=0.1):
            if code := port.cancelled():
                raise Stopped(code)
        try:
            yield
        finally:
            lock.release()
