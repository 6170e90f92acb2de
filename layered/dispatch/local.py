"""What either layer sets up to work on a lane's task here: the tree's lock, a port, a caller."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec

from layered.checkout.changes import Trail
from layered.contracts.models import Result
from layered.contracts.wire import Port, Progress, Stopped
from layered.dispatch.port import LanePort
from layered.settings.schema import NAME
from layered.state.entries import DIED
from layered.store import lanes
from layered.store.control import HOME_VARIABLE, state_home, tree_lock
from layered.store.workspace import VARIABLE, Workspace, record_path
from layered.system import survivors
from layered.system.process import Supervisor

T = TypeVar("T")


def variables(ws: Workspace) -> dict[str, str]:
    """What lets `layered ask` find its way back from inside an agent."""
    return {VARIABLE: str(ws.root), HOME_VARIABLE: str(state_home())}


def remembered(ws: Workspace, task_id: str, name: str, kind: type[T]) -> T:
    """What an earlier dispatch of the task left for this one."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(
            ws.disk.data(record_path(task_id, name), limit=1 << 28) or b"", type=kind
        )
    return kind()


def tampered(ws: Workspace) -> dict[str, str]:
    """The protected files that recent tasks changed, unless the guardian accepted that."""
    ended = ws.ledger.last_ended()
    short = [entry.id for entry in ended if entry.status in ("partial", "failed")][-5:]
    trails = [remembered(ws, name, "trail.json", Trail) for name in reversed(short)]
    return {
        n: trail.originals[n] for trail in trails for n in trail.guarded if n in trail.originals
    }


def record_verdict(
    ws: Workspace, lane: int, port: LanePort, result: Result, commit: str = ""
) -> None:
    """Settings that changed under an agent's hands are not the ones that the guardian trusted."""
    if result.status != "done" and (now := ws.disk.data(NAME) or b"") != ws.settings_data:
        trail = remembered(ws, port.task, "trail.json", Trail)
        if any(name.endswith(NAME) for name in trail.guarded):
            ws.control.suspect(now)
    lanes.record_verdict(ws, lane, port.dispatch, result, commit)


@contextmanager
def holding_tree(
    ws: Workspace, port: Port, supervisor: Supervisor, *, shared: bool
) -> Iterator[None]:
    """Tasks take turns in a working tree, or one would be judged by another's changes."""
    lock = tree_lock(ws.project)
    if not lock.take(shared=shared):
        port.emit(Progress("info", "waiting for another task to leave the working tree"))
        while not lock.take(shared=shared):
            if reason := port.cancelled():
                raise Stopped(reason)
            time.sleep(0.05)
    supervisor.locks.append(lock)
    try:
        yield
    finally:
        supervisor.locks.remove(lock)
        lock.release()


def recover(ws: Workspace, lane: int) -> None:
    """Take a task back from a dead executor. Only while holding the lane's lock."""
    survivors.end_all(ws.control.disk, f"lane-{lane}")
    with ws.commit() as ledger:
        if ledger.lane(lane).claimed:
            lanes.release(ws, lane, DIED)


def recover_if_dead(ws: Workspace, lane: int) -> None:
    state, lock = ws.ledger.lane(lane), ws.control.lane_lock(lane)
    if state.claimed and not state.verdict and lock.take():
        try:
            recover(ws, lane)
        finally:
            lock.release()
