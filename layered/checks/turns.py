"""Lets checks in a repository's worktrees run side by side, or one of them alone.

Checks that share a port, a database or a cache can fail each other. The locks are the
repository's, so they hold across lanes, the merge queue and workspaces.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from layered.contracts.stops import Stopped
from layered.contracts.wire import Port
from layered.environment import Environment
from layered.system.locks import Lock
from layered.system.state_home import private_folder


@contextmanager
def turn(environment: Environment, *, alone: bool) -> Iterator[Callable[[], bool]]:
    """Wait for a check's turn. Yields a function that says whether another has run meanwhile."""
    folder, mark = private_folder(environment.repository), os.urandom(8)
    door, running = Lock(folder, "checks-door"), Lock(folder, "checks")
    try:
        _wait_for(door, environment.port)
        if alone:  # Holding the door keeps new checks out, or this one might wait for ever.
            _wait_for(running, environment.port)
            yield lambda: False
        else:
            found_company = not running.take()
            running.release()
            running.take(wait_s=None, shared=True)
            descriptor = running.descriptor
            assert descriptor is not None
            os.pwrite(descriptor, mark, 16)
            door.release()
            yield lambda: found_company or os.pread(descriptor, len(mark), 16) != mark
    finally:
        running.release()
        door.release()


def _wait_for(lock: Lock, port: Port) -> None:
    while not lock.take(wait_s=0.1):
        if code := port.cancelled():
            raise Stopped(code)
