"""Locks that the kernel frees when their holder dies. There are no leases: no lock expires."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from layered.system.disk import Disk, sign_lock

_DYING_S = 15


class Lock:
    def __init__(self, disk: Disk, name: str) -> None:
        self._disk = disk
        self._name = f"locks/{name}"
        self.descriptor: int | None = None

    def __enter__(self) -> "Lock":
        """Whatever is taken before or within the block is released at its end."""
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def take(self, *, wait_s: float | None = 0, shared: bool = False) -> bool:
        """Take the lock, or return False after `wait_s`. `wait_s=None` waits without limit."""
        descriptor = self._disk.open_lock(self._name)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if wait_s is not None:
            mode |= fcntl.LOCK_NB
        deadline = time.monotonic() + (wait_s or 0)
        try:
            while not _flock(descriptor, mode):
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.01)
            self.descriptor = descriptor
            return True
        finally:
            if self.descriptor is None:
                os.close(descriptor)

    @contextmanager
    def held(self, *, wait_s: float | None = None) -> Iterator[bool]:
        """Hold the lock for a block. Yields False if it was not free within `wait_s`."""
        with self:
            yield self.take(wait_s=wait_s)

    def own(self) -> bool:
        """Take the lock for this process's life, and write this process's PID into it.

        This waits while no living owner is named: a probe holds the lock for a moment, and a dead
        executor's guard holds it until the agent is gone.
        """
        deadline = time.monotonic() + _DYING_S
        while not self.take(wait_s=0.3):
            if self.holder() or time.monotonic() > deadline:
                return False
        assert self.descriptor is not None
        sign_lock(self.descriptor, os.getpid())
        return True

    def release(self) -> None:
        """Close the lock file without unlocking, so that a guard that shares the lock keeps it."""
        if self.descriptor is not None:
            if os.pread(self.descriptor, 10, 0).strip() == b"%d" % os.getpid():
                sign_lock(self.descriptor, 0)
            os.close(self.descriptor)
            self.descriptor = None

    def is_held(self) -> bool:
        if self.descriptor is not None:
            return True
        try:
            descriptor = self._disk.open(self._name)
        except FileNotFoundError:
            return False
        try:
            return not _flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)

    def holder(self) -> int | None:
        """Return the PID of the lock's owner, or None if no owner is alive."""
        text = (self._disk.data(self._name) or b"").strip()
        pid = int(text) if text.isdigit() else 0
        if not pid:
            return None
        import psutil

        try:
            return None if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE else pid
        except psutil.Error:
            return None


def _flock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        return False
    return True
