"""Ends what is left when a guard itself was killed. Processes are found by identity, never name."""

import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from layered.system.disk import Disk
from layered.system.guard import IS_LINUX, terminate

VARIABLE = "LAYERED_GUARD"


class Identity(msgspec.Struct):
    """Identifies a guard's command. Its processes carry `token` in their environment."""

    token: str
    boot: str
    since: float  # The guard's start, counted from boot: the wall clock may jump.
    pid: int = 0
    started: float = 0


@cache
def boot_id() -> str:
    """A name for this boot that no change of the clock moves, or "" if the system has none."""
    with suppress(OSError):
        if IS_LINUX:
            return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return ""


def start_time(pid: int) -> float:
    """Return when a process started, or 0 if the process is gone."""
    if IS_LINUX:
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            return 0 if fields[0] == b"Z" else float(fields[19])
        return 0
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).create_time()
    return 0


def _find(identity: Identity) -> dict[int, float]:
    """Return the start time of each of the command's processes, by PID."""
    import psutil

    found = {}
    for pid in psutil.pids():
        started = start_time(pid)
        if not started or started < identity.since:
            continue
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            is_command = (pid, started) == (identity.pid, identity.started)
            if is_command or process.environ().get(VARIABLE) == identity.token:
                for member in process, *process.children(recursive=True):
                    found[member.pid] = start_time(member.pid)
    return found


def end(identity: Identity) -> None:
    known: dict[int, float] = {}  # One whose parent has gone may not be found a second time.

    def left() -> list[int] | None:
        known.update(_find(identity))
        return [pid for pid, started in known.items() if 0 < started == start_time(pid)] or None

    if identity.boot == boot_id():
        terminate(left)


def end_all(control: Disk, owner: str) -> None:
    """End the processes that the guards of `owner` left behind, and delete their records.

    Call this only while holding the lock of `owner`, which proves that its guards are dead or idle.
    """
    for name in control.names(f"processes/{owner}"):
        path = f"processes/{owner}/{name}"
        if identity := control.load(path, Identity):
            end(identity)
        control.remove(path)
