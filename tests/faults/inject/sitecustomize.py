"""On PYTHONPATH, this breaks the world for every process of a run.

FAULT is `crash:N`, `once:N` or `from:N`, for the store's Nth write. The count, over all processes,
is the size of the file $NOTES/writes. NO_EVENTS silences file events. CLOCK_JUMP names a file:
while that exists, it is tomorrow.
"""

import errno
import os
import signal
import time

if fault := os.environ.get("FAULT"):
    from layered.system.disk import Disk

    mode, number = fault.split(":")

    def broken(method):
        def write(disk, name, *arguments, **options):
            counter = os.open(
                os.environ["NOTES"] + "/writes", os.O_WRONLY | os.O_APPEND | os.O_CREAT
            )
            os.write(counter, b".")
            count = os.lseek(counter, 0, os.SEEK_CUR)
            os.close(counter)
            if mode == "crash" and count >= int(number):  # Each process dies at its next write.
                os.kill(os.getpid(), signal.SIGKILL)
            if count == int(number) or (mode == "from" and count > int(number)):
                with disk._writing(name):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return method(disk, name, *arguments, **options)

        return write

    for name in "write", "exchange", "append", "move":
        setattr(Disk, name, broken(getattr(Disk, name)))

if os.environ.get("NO_EVENTS"):
    from watchdog.observers.api import BaseObserver

    BaseObserver.schedule = lambda *arguments, **options: None

if jumps := os.environ.get("CLOCK_JUMP"):
    real = time.time
    time.time = lambda: real() + 86_400 * os.path.exists(jumps)
