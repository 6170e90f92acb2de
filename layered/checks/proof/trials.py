"""Runs a task's checks in their order on a version of the project, in a scratch tree."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from layered.checkout.tracking.work import Version
from layered.checks.commands import Check
from layered.checks.turns import Turns
from layered.contracts.stops import StopCode
from layered.contracts.wire import Port
from layered.environment import CommandRun

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

_AT_ONCE = 3
_RECENT_S = 60
_NO_LANGUAGE = b')( "spoiled by layered\n'  # No parser takes this.
_Key = tuple[Version, tuple[tuple[str, str], ...], str]  # A version, its checks, and a purpose.

# The last green runs of this process, which has the same variables for all its tasks.
_last_green: dict[tuple[Path, str, tuple[str, str]], tuple[float, CommandRun]] = {}


class _StoppablePort:
    """A port whose work can also be stopped from our side."""

    def __init__(self, port: Port, stop: threading.Event) -> None:
        self._port = port
        self._stop = stop

    def cancelled(self) -> StopCode | None:
        return "interrupted" if self._stop.is_set() else self._port.cancelled()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)


@dataclass(slots=True)
class _Trial:
    runs: list[Future[CommandRun]]  # One for each check.
    stop: threading.Event = field(default_factory=threading.Event)


class Trials:
    """The trials of one dispatch or landing. They run in the background until it is closed."""

    def __init__(self, trees: "ScratchTrees", repository: Path) -> None:
        self.trees = trees
        self._repository = repository
        self._threads = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="scratch")
        self._lock = threading.RLock()
        self._started: dict[_Key, _Trial] = {}
        self._recent = {
            key: run for key, (at, run) in _last_green.items() if time.time() - at < _RECENT_S
        }

    def remember(self, version: Version, check: Check, run: CommandRun) -> None:
        """Keep a green run for a task that begins at once: its result is that task's base."""
        for key in [key for key in _last_green if key[1] != version.tree]:
            _last_green.pop(key, None)
        if run.passed and not run.is_excused:
            _last_green[self._repository, version.tree, check.key] = time.time(), run

    def remembered(self, version: Version, check: Check) -> CommandRun | None:
        if version.ignored:
            return None
        return self._recent.get((self._repository, version.tree, check.key))

    def start(
        self, version: Version, checks: Sequence[Check], head: str, purpose: str = ""
    ) -> list[Future[CommandRun]]:
        """Start a trial, once for each `purpose`. For "alone", no other check runs beside it."""
        key = version, tuple(check.key for check in checks), purpose
        with self._lock:
            if key not in self._started:
                trial = self._started[key] = _Trial([Future() for _ in checks])
                self._threads.submit(self._run, trial, version, checks, head, purpose == "alone")
            return self._started[key].runs

    def _run(
        self, trial: _Trial, version: Version, checks: Sequence[Check], head: str, alone: bool
    ) -> None:
        if trial.stop.is_set():
            return
        ours = checks[0].environment
        port = cast(Port, _StoppablePort(ours.port, trial.stop))
        try:
            with self.trees.holding(version, head) as tree:
                there = tree.environment(
                    ours.settings, port, ours.supervisor, ours.task_id, ours.attempt
                )
                tree.set_up(there)
                for name in version.spoiled:
                    tree.put(name, _NO_LANGUAGE)
                for check, future in zip(checks, trial.runs, strict=True):
                    if trial.stop.is_set():
                        return
                    moved = replace(check, environment=there)
                    future.set_result(moved.run(Turns(self._repository), alone=alone)[0])
        except BaseException as error:
            for future in trial.runs:
                if not future.done():
                    future.set_exception(error)

    def drop_all_but(self, wanted: Version | None) -> None:
        """Stop and forget the trials that were begun for an attempt that is over."""
        with self._lock:
            for key in [key for key in self._started if key[2] or key[0] != wanted]:
                self._started.pop(key).stop.set()

    def close(self) -> None:
        self.drop_all_but(None)
        self._threads.shutdown()
