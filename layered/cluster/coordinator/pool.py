"""Serves a run's lanes with the workers of a cluster: it holds their locks, and runs the relays."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial

from temporalio.service import RPCError
from temporalio.worker import Worker

from layered.cluster import workflows
from layered.cluster.coordinator.relay import Relay, RelayContext
from layered.cluster.coordinator.roster import Roster, agents_of, with_fallback
from layered.cluster.coordinator.transfer import Transfer
from layered.cluster.link import Link
from layered.contracts.stops import Stopped
from layered.dispatch import local, outside
from layered.git.remote import Remote
from layered.git.repository import GitError
from layered.messages import _
from layered.state import budget
from layered.state.entries import WORKERS, Entry
from layered.store import lanes, records
from layered.store.workspace import Workspace
from layered.strategic.dispatching import wanted_lanes
from layered.system.locks import Lock

_SWEEP_S = 60
_MOST_LANES = 1000


def connect(
    ws: Workspace, size: int, address: str, warn: Callable[[str], None]
) -> Callable[[Workspace], "ClusterPool"]:
    """Reach the git remote and Temporal now, and return what makes the pool for a run."""
    repository = Remote(ws.top, ws.settings.cluster.remote).identify()
    link = Link(ws, address)
    return lambda run_ws: ClusterPool(run_ws, size, link, repository, warn)


class ClusterPool:
    is_remote = True

    def __init__(
        self, ws: Workspace, size: int, link: Link, repository: str, warn: Callable[[str], None]
    ) -> None:
        self._ws = ws
        self._size = size
        self._warn = warn
        shared = ws.reopen()
        self._context = RelayContext(shared, link, Roster(link, repository), Transfer(shared))
        self._threads = ThreadPoolExecutor(_MOST_LANES, thread_name_prefix="relay")
        self._locks: dict[int, Lock] = {}
        self._relays: dict[int, tuple[str, Future[None]]] = {}  # Each with its worker.
        self._needs: dict[str, tuple[str, frozenset[str]]] = {}  # By task, with its digest.
        self._unserved = ""
        self._swept_at = time.monotonic()

    def start(self, wake: Callable[[], None]) -> None:
        """Start the workflow worker, and lock the lanes whose tasks are on workers.

        Those locks come first, since a lane whose lock is free would have its task taken back.
        """
        self._wake = wake
        link = self._context.link
        link.serve(
            lambda: Worker(
                link.client,
                task_queue=workflows.QUEUE,
                workflows=[workflows.Dispatch, workflows.Presence],
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            )
        )
        self._take({number for number, lane in self._ws.refresh().lanes.items() if lane.worker})
        link.start(self._end_orphans())

    async def _end_orphans(self) -> None:
        """End the workflows whose task was cancelled or taken back while no strategist ran."""
        context, client = self._context, self._context.link.client
        query = f"WorkflowId STARTS_WITH 'layered/{context.transfer.name}/'"

        def placed() -> set[str]:
            with context.ws.commit(exclusive=False) as ledger:
                busy = [(lane.task, lane.dispatch) for lane in ledger.lanes.values() if lane.task]
                return {context.workflow_of(ledger.open[task], number) for task, number in busy}

        with suppress(RPCError):
            found = client.list_workflows(f"{query} AND ExecutionStatus = 'Running'")
            for name in {workflow.id async for workflow in found} - await asyncio.to_thread(placed):
                with suppress(RPCError):
                    await client.get_workflow_handle(name).terminate()

    def _take(self, numbers: set[int]) -> None:
        ws = self._ws
        for lane in sorted(numbers - self._locks.keys()):
            lock = ws.control.lane_lock(lane)
            if (lock.is_held() and lock.holder()) or not lock.own():
                continue  # An executor of this machine serves it.
            self._locks[lane] = lock
            state = ws.ledger.lane(lane)
            if not state.worker:
                local.recover(ws, lane)
            elif ws.ledger.phase_in(lane) == "claimed":
                self._spawn(lane, state.worker, Relay(self._context, lane).run)

    def _spawn(self, lane: int, worker: str, work: Callable[[], None]) -> None:
        running = self._threads.submit(work)
        running.add_done_callback(lambda __: self._wake())
        self._relays[lane] = worker, running

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        ws = self._ws
        self._context.link.check()
        for lane in [lane for lane, (__, running) in self._relays.items() if running.done()]:
            self._relays.pop(lane)[1].result()
        wanted = wanted_lanes(ws, self._size, blocked_lanes)
        self._take(wanted)
        idle = self._locks.keys() - self._relays.keys()
        for lane in sorted(idle, key=lambda number: ws.ledger.lane(number).dispatch):
            state = ws.ledger.lane(lane)
            if lane not in wanted:
                self._locks.pop(lane).release()
            elif state.task and ws.ledger.phase_in(lane) == "dispatched":
                self._claim(lane, state.task)
        if time.monotonic() - self._swept_at > _SWEEP_S:
            self._swept_at = time.monotonic()
            self._threads.submit(self._sweep)
        self._say_what_is_missing()

    def _claim(self, lane: int, task_id: str) -> None:
        """Give a lane's task to a worker. While none has a free slot, the task waits there."""
        ws, roster = self._ws, self._context.roster
        entry = ws.ledger.open[task_id]
        arrival = outside.look(ws, lane)
        if arrival.report or arrival.quiet_left_s or task_id in ws.ledger.waiting_tasks():
            return
        agents, load = self._agents(entry), Counter(name for name, __ in self._relays.values())
        card = roster.free_worker(agents, load, entry.worker)
        if not entry.base:  # Handed out before this run, to work in place.
            lanes.release(ws, lane, Stopped("for_a_worker"))
        elif not roster.can_do(agents):
            lanes.release(ws, lane, Stopped("no_worker"))
        elif card and (claimed := lanes.claim(ws, lane)):
            self._spawn(lane, card.name, partial(Relay(self._context, lane).run, card, claimed[1]))
            del self._needs[entry.id]

    def _agents(self, entry: Entry) -> frozenset[str]:
        ws = self._ws
        if self._needs.get(entry.id, ("",))[0] != entry.digest:
            self._needs[entry.id] = entry.digest, agents_of(records.read(ws, entry.id), ws.settings)
        rests = budget.resting(ws.ledger, time.time())
        return with_fallback(self._needs[entry.id][1], ws.settings, rests)

    def runnable(self, ready: list[Entry]) -> Iterator[Entry]:
        """Yield the ready tasks that some worker can do. The others stay queued, and block none."""
        roster = self._context.roster
        for entry in ready:
            if entry.mode == "plan" or roster.can_do(self._agents(entry)):
                yield entry
            elif not self._unserved:
                self._unserved = entry.id
                self._say_what_is_missing()

    def _say_what_is_missing(self) -> None:
        ws, roster = self._ws, self._context.roster
        entry = ws.ledger.open.get(self._unserved)
        agents = self._agents(entry) if entry and not entry.lane else None
        if agents is None or roster.can_do(agents):
            self._unserved = ""
        text = " ".join(list(self._context.troubles.values())[:1])
        if not roster.is_reachable:
            text = _(
                "Temporal at {address} does not answer. Tasks wait for it.",
                address=self._context.link.address,
            )
        elif self._unserved:
            needs = _(" with {names}", names=_(" and ").join(sorted(agents))) if agents else ""
            text = _(
                "{unserved} waits for a worker{needs}: {workers}.",
                unserved=self._unserved,
                needs=needs,
                workers=roster.describe(),
            )
        if ws.flag(WORKERS, text) and text:
            self._warn(text)

    def _sweep(self) -> None:
        with suppress(GitError):  # The next one will find the same refs.
            self._context.transfer.sweep()

    def stop(self) -> None:
        self._context.stopping_since = time.monotonic()
        self._threads.shutdown()
        self._sweep()
        self._context.link.close()
        self._ws.refresh()
        self._ws.flag(WORKERS, "")
        for lane, lock in self._locks.items():
            # The last look of the strategist must not take back what is still under way.
            if not self._ws.ledger.lane(lane).worker:
                lock.release()
