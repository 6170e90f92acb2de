"""Runs a check on a version of the project, in a scratch tree, and remembers what was green."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from layered.checkout.tracking.work import Version
from layered.checks.commands import Check
from layered.contracts.stops import Stopped
from layered.environment import CommandRun
from layered.system.disk import digest

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

_AT_ONCE = 3
_GREEN_RUNS = 1024  # Slots in the control folder. A run that is overwritten is only made again.
_NO_LANGUAGE = b')( "spoiled by layered\n'  # No parser takes this.
_Key = tuple[Version, tuple[tuple[str, str], ...], str]  # A version, its checks, and a purpose.


class Trials:
    """The trials of one dispatch or landing. They run in the background until it is closed.

    All that have the same `run_id` share what was green, since they have the same surroundings.
    """

    def __init__(self, trees: "ScratchTrees", run_id: str = "") -> None:
        self.trees = trees
        self.run_id = run_id
        self._threads = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="scratch")
        self._started: dict[_Key, tuple[Future[CommandRun], threading.Event]] = {}

    def _slot(self, version: Version, check: Check) -> tuple[str, str]:
        key = digest(repr((self.run_id, version, check.key)).encode())
        return f"green/{int(key, 16) % _GREEN_RUNS}", key

    def remember(self, version: Version, check: Check, run: CommandRun) -> None:
        if self.run_id and run.passed and not run.is_excused:
            name, key = self._slot(version, check)
            brief = CommandRun(run.command, run.code, outcomes=run.outcomes)
            self.trees.disk.write(name, msgspec.json.encode((key, brief)))

    def remembered(self, version: Version, check: Check) -> CommandRun | None:
        """A green run of the check on this very version, from earlier in the run."""
        name, key = self._slot(version, check)
        with suppress(msgspec.DecodeError):
            data = self.trees.disk.data(name, limit=1 << 26) or b""
            found, run = msgspec.json.decode(data, type=tuple[str, CommandRun])
            return run if found == key else None
        return None

    def start(
        self, version: Version, steps: Sequence[Check], head: str, purpose: str = ""
    ) -> Future[CommandRun]:
        """Run `steps` in their order, once for each `purpose`, and give the last one's run.

        For the purpose "alone", no other check runs meanwhile.
        """
        stop, given = threading.Event(), steps[-1].environment

        def run_all() -> CommandRun:
            if stop.is_set():
                raise Stopped("interrupted")
            ours = given.with_port(
                cancelled=lambda: "interrupted" if stop.is_set() else given.port.cancelled()
            )
            with self.trees.open(version, head, ours) as (tree, there):
                for name in version.spoiled:
                    tree.put(name, _NO_LANGUAGE)
                for check in steps:
                    run, __ = replace(check, environment=there, side="").run(
                        alone=purpose == "alone"
                    )
            return run

        key = version, tuple(check.key for check in steps), purpose
        if key not in self._started:
            self._started[key] = self._threads.submit(run_all), stop
        return self._started[key][0]

    def drop_all_but(self, wanted: Version | None) -> None:
        """Stop and forget the trials that were begun for an attempt that is over."""
        for key in [key for key in self._started if key[2] or key[0] != wanted]:
            self._started.pop(key)[1].set()

    def close(self) -> None:
        self.drop_all_but(None)
        self._threads.shutdown()
