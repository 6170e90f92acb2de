"""Runs checks on versions of the project in the background, and remembers the runs."""

import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import Version
from layered.checks.commands import Check, run_in_company
from layered.checks.turns import Turns
from layered.contracts.stops import StopCode
from layered.contracts.wire import Port
from layered.environment import CommandRun, Environment
from layered.system.disk import digest
from layered.system.state_home import private_folder

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

_AT_ONCE = 3
# A tree does not show what is installed, or the date, so a run is not believed for ever.
_KEPT_S = 6 * 3600
_SLOTS = 512


class KeptRuns:
    """Runs by version and command, so that one task's `after` is the next one's `before`."""

    def __init__(self, checkout: Checkout, environment: Environment) -> None:
        self._folder = private_folder(checkout.repository).root / "runs"
        self._task_id = environment.task_id
        settings = environment.settings
        place = os.path.relpath(checkout.folder, checkout.top)
        self._setting = place, settings.checks.junit, settings.worktree

    def _key(self, version: Version, command: str) -> tuple[str, Path]:
        owner = self._task_id if "LAYERED_" in command else ""
        key = digest(repr((version, command, owner, self._setting)).encode())
        return key, self._folder / f"{int(key[:8], 16) % _SLOTS}.json"

    def get(self, version: Version, command: str) -> CommandRun | None:
        key, path = self._key(version, command)
        with suppress(OSError, msgspec.MsgspecError):
            found, run = msgspec.json.decode(path.read_bytes(), type=tuple[str, CommandRun])
            if found == key and time.time() - path.stat().st_mtime < _KEPT_S:
                return replace(run, command=command)
        return None

    def put(self, version: Version, run: CommandRun) -> None:
        if run.code is None:
            return
        key, path = self._key(version, run.command)
        outcome = replace(run, command="", output="", whole_output="")
        with suppress(OSError):  # Half a file does not decode, and the check then runs again.
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(msgspec.json.encode((key, outcome)))


class _StoppablePort:
    """A port whose work can also be stopped from our side."""

    def __init__(self, port: Port, stop: threading.Event) -> None:
        self._port = port
        self._stop = stop

    def cancelled(self) -> StopCode | None:
        return "interrupted" if self._stop.is_set() else self._port.cancelled()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)


class ScratchRuns:
    def __init__(self, trees: "ScratchTrees", checkout: Checkout, environment: Environment) -> None:
        self.kept = KeptRuns(checkout, environment)
        self._trees = trees
        self._turns = Turns(checkout.repository)
        self._environment = environment
        self._threads = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="scratch")
        self._lock = threading.RLock()
        self._started: dict[
            tuple[Version, str, str], tuple[Future[CommandRun], threading.Event]
        ] = {}
        self._is_closed = False

    def start(
        self, version: Version, command: str, head: str, purpose: str = "", *, alone: bool = False
    ) -> Future[CommandRun]:
        """Start a run, once for each `purpose`. Only one with no purpose may be a kept one."""
        key = version, command, purpose
        with self._lock:
            if key not in self._started:
                stop = threading.Event()
                future: Future[CommandRun] = Future()
                if not purpose and (kept := self.kept.get(version, command)):
                    future.set_result(kept)
                elif self._is_closed:
                    future.cancel()
                else:
                    future = self._threads.submit(self._run, key, head, stop, alone)
                self._started[key] = future, stop
            return self._started[key][0]

    def _run(
        self, key: tuple[Version, str, str], head: str, stop: threading.Event, alone: bool
    ) -> CommandRun:
        version, command, purpose = key
        ours = self._environment
        port = cast(Port, _StoppablePort(ours.port, stop))
        with self._trees.holding(version, head) as tree:
            there = tree.environment(
                ours.settings, port, ours.supervisor, ours.task_id, ours.attempt
            )
            tree.set_up(there)
            run, _ = run_in_company(Check(command, there), self._turns, alone=alone)
        if not purpose and run.passed:  # A red run may only show what a scratch tree lacks.
            self.kept.put(version, run)
        return run

    def drop_all_but(self, wanted: set[Version]) -> None:
        """Stop and forget the runs that were begun for an attempt that is over."""
        with self._lock:
            for key in [key for key in self._started if key[2] or key[0] not in wanted]:
                future, stop = self._started.pop(key)
                stop.set()
                future.cancel()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.drop_all_but(set())
        self._threads.shutdown()
