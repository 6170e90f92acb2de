"""Work on a lane's task on this machine: its locks, its earlier progress, and recovery."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import Trail
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks.policy import Policy
from layered.checks.proof.trials import Trials
from layered.contracts.models import Result
from layered.contracts.stops import FAULTS, Stopped
from layered.contracts.wire import Port, Progress
from layered.dispatch import trails
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.messages import _
from layered.settings.schema import NAME
from layered.state import retries
from layered.store import lanes, records, verdicts
from layered.store.control import tree_lock
from layered.store.workspace import Workspace
from layered.system import survivors
from layered.system.process import Supervisor

T = TypeVar("T")


def record_verdict(
    ws: Workspace, lane: int, port: LanePort, result: Result, on_branch: Trail | None = None
) -> None:
    """Record a verdict, and withdraw trust from settings that the task's agent changed.

    Work that is `on_branch` must land before the task is done.
    """
    if result.status != "done" and (now := ws.disk.data(NAME) or b"") != ws.settings_data:
        trail = trails.load(ws, port.task)
        if any(name.endswith(NAME) for name in trail.guarded):
            ws.control.suspect(now)
    if not on_branch or result.status != "done" or on_branch.commit == on_branch.base:
        on_branch = Trail()
    landing = {"base": on_branch.base, "checked_tree": on_branch.checked_tree}
    verdicts.record(ws, lane, port.dispatch, result, on_branch.commit, **landing)


@contextmanager
def holding_tree(
    ws: Workspace, port: Port, supervisor: Supervisor, *, shared: bool
) -> Iterator[None]:
    """Hold the project's lock. Tasks take turns there, or one is judged by another's changes."""
    lock = tree_lock(ws.project)
    if not lock.take(shared=shared):
        port.emit(Progress("info", _("waiting for another task to leave the working tree")))
        while not lock.take(shared=shared):
            if code := port.cancelled():
                raise Stopped(code)
            time.sleep(0.05)
    with lock, supervisor.holding(lock):
        yield


@contextmanager
def own_environment(
    ws: Workspace,
    checkout: Checkout,
    name: str,
    attempt: int = 1,
    interrupted: Callable[[], bool] = lambda: False,
    is_a_strangers: bool = False,
) -> Iterator[Environment]:
    """For what runs outside any lane, under the name of a task or of its purpose."""
    port = LanePort(ws, None, interrupted, is_a_strangers=is_a_strangers)
    with closing(Supervisor()) as supervisor, closing(checkout):
        yield checkout.environment(ws.settings, port, supervisor, name, attempt)


def trials(ws: Workspace) -> closing[Trials]:
    return closing(Trials(ScratchTrees(ws), ws.control.run_id()))


def recover(ws: Workspace, lane: int) -> None:
    """Take a task back from a dead executor. Only while holding the lane's lock."""
    survivors.end_all(ws.control.disk, f"lane-{lane}")
    with ws.commit() as ledger:
        if ledger.phase_in(lane) == "claimed":
            lanes.release(ws, lane, Stopped("executor_died"))


def recover_if_dead(ws: Workspace, lane: int) -> None:
    if ws.ledger.phase_in(lane) == "claimed":
        with ws.control.lane_lock(lane).held(wait_s=0) as is_dead:
            if is_dead:
                recover(ws, lane)


def task_policy(ws: Workspace, task_id: str) -> Policy:
    return Policy(records.read(ws, task_id), ws.settings)


def with_restarts(port: Port, work: Callable[[], T]) -> T:
    """Do `work`, again after each fault, with the back-off and the bound that lanes have."""
    faults = 0
    while True:
        try:
            return work()
        except Stopped as stopped:
            if stopped.code not in FAULTS:
                raise
            faults += 1
            delay_s = retries.restart_delay_s(faults)
            if delay_s is None:
                port.ask(lanes.too_many_restarts(stopped), wait=False)
                raise
            port.emit(Progress("info", _("{stopped}; starting again", stopped=stopped)))
        deadline = time.monotonic() + delay_s
        while time.monotonic() < deadline:
            if code := port.cancelled():
                raise Stopped(code)
            time.sleep(0.05)
