"""Background participants: processes that answer for one name in every discussion of a folder."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from layered.app.panels.direct import Console, DirectContext, calling
from layered.contracts.markdown.text import shorten
from layered.contracts.stops import Stopped
from layered.contracts.words import word
from layered.dispatch.local import with_restarts
from layered.errors import InvalidError, LayeredError
from layered.messages import _
from layered.panels.consensus import overdue
from layered.panels.forum import Forum
from layered.panels.log import Log, logs_in
from layered.panels.rounds import Speaker
from layered.system.disk import Disk
from layered.system.locks import Lock
from layered.system.state_home import private_folder

_PREFIX = "participant-"


def _lock(folder: Path, name: str) -> Lock:
    return Lock(private_folder(folder), _PREFIX + quote(name, safe=""))


def served(folder: Path) -> dict[str, int]:
    """The PID of each participant's process."""
    files = private_folder(folder).names("locks")
    names = [unquote(name.removeprefix(_PREFIX)) for name in files if name.startswith(_PREFIX)]
    locks = {name: _lock(folder, name) for name in names}
    return {name: pid for name, lock in locks.items() if lock.is_held() and (pid := lock.holder())}


def launch(folder: Path, name: str, arguments: list[str]) -> int:
    """Start `layered ARGUMENTS` detached, and return its PID once it serves."""
    control = private_folder(folder)
    log = f"{_PREFIX}{quote(name, safe='')}.log"
    control.write(log, b"")
    with open(control.open(log, os.O_WRONLY | os.O_APPEND), "wb") as output:
        command = [sys.executable, "-P", "-m", "layered", *arguments]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    while not (pid := served(folder).get(name)):
        if process.poll() is not None and name not in served(folder):
            said = (control.data(log) or b"").decode(errors="replace")
            raise InvalidError(_("{name} did not start:\n{output}", name=name, output=said))
        time.sleep(0.02)
    return pid


def stop(folder: Path, names: list[str]) -> list[str]:
    running = {name: pid for name, pid in served(folder).items() if not names or name in names}
    for pid in running.values():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + 10
    while running.keys() & served(folder).keys() and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(running)


class Participant:
    def __init__(
        self, folder: Path, name: str, agent: str, direct: DirectContext, say: Callable[[str], None]
    ) -> None:
        from layered.system.watcher import Watcher

        Disk(folder).make_root()
        self._folder = folder
        self._name = name
        self._agent = agent
        self._direct = direct
        self._say = say
        self._watcher = Watcher([folder])
        self._stopping = False
        self._threads: dict[str, threading.Thread] = {}
        self._finished: dict[str, int] = {}  # The size at which a log had nothing more for us.

    def stop(self) -> None:
        self._stopping = True
        self._watcher.wake()

    def serve(self, interval_s: float) -> None:
        """Answer in the folder's discussions until stopped.

        File events wake the loop; it also polls every `interval_s`.
        """
        with closing(self._watcher), _lock(self._folder, self._name) as lock:
            if not lock.own():
                name, pid = self._name, lock.holder()
                problem = _("{name} is served already (PID {holder})", name=name, holder=pid)
                raise LayeredError(problem, fix=_("`stop` ends it"))
            try:
                while not self._stopping and self._folder.is_dir():
                    self._threads = {name: t for name, t in self._threads.items() if t.is_alive()}
                    for log in logs_in(self._folder, archived=False):
                        if log.id not in self._threads and self._finished.get(log.id) != log.size:
                            with suppress(LayeredError):  # One unreadable log stops no other.
                                self._look_at(log)
                    self._watcher.wait(interval_s)
            finally:
                self._stopping = True
                for thread in self._threads.values():
                    thread.join()

    def _look_at(self, log: Log) -> None:
        forum = Forum(log, self._direct.templates)
        size = log.size
        standing = forum.standing()
        if self._name not in standing.participants or standing.state in ("ended", "stalled"):
            self._finished[log.id] = size
        elif (
            self._name in standing.waiting or overdue(standing, time.time()) or not standing.waiting
        ):
            self._threads[log.id] = threading.Thread(target=self._take_part, args=[forum])
            self._threads[log.id].start()

    def _take_part(self, forum: Forum) -> None:
        size = forum.log.size
        direct = replace(self._direct, folder=Path(forum.standing().context.working_dir).resolve())
        try:
            with calling(forum.log.id, direct, Console(), lambda: self._stopping) as caller:
                speaker = Speaker(forum, caller, {self._name: self._agent})
                standing = with_restarts(caller.port, lambda: speaker.drive(waits=False))
        except (Stopped, LayeredError) as error:
            if not self._stopping:  # Or the next look would take the same turn again at once.
                forum.fail(self._name, forum.standing().round, shorten(str(error), 300))
            self._say(f"{forum.log.id}: {error}")
            return
        if forum.log.size != size:
            name, state = forum.log.id, word(standing.state)
            self._say(_("{id}: round {round}, {state}", id=name, round=standing.round, state=state))
            threading.Timer(0.005, self._watcher.wake).start()  # Once this thread has ended.
