"""Serves a run's lanes with the workers of a cluster: it holds their locks, and runs the relays."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio.service import RPCError
from temporalio.worker import Worker

from layered.cluster import workflows
from layered.cluster.coordinator.relay import Depot, Relay
from layered.cluster.coordinator.roster import Roster, agents_of, with_fallback
from layered.cluster.coordinator.transfer import Freight
from layered.cluster.link import Link
from layered.dispatch import local, outside
from layered.git.repository import GitError
from layered.state import budget
from layered.state.entries import WORKERS, Entry
from layered.store import lanes, records
from layered.store.workspace import Workspace
from layered.strategic.dispatching import wanted_lanes
from layered.system.locks import Lock

_SWEEP_S = 60
_MOST_LANES = 1000


class Fleet:
    is_elsewhere = True

    def __init__(self, ws: Workspace, size: int, address: str, warn: Callable[[str], None]) -> None:
        self._ws, self._size, self._warn = ws, size, warn
        self._wake: Callable[[], None] = lambda: None
        shared = ws.reopen()
        freight, link = Freight(shared), Link(ws, address)
        self._depot = Depot(shared, link, Roster(link, freight.repository, self._stir), freight)
        self._threads = ThreadPoolExecutor(_MOST_LANES, thread_name_prefix="relay")
        self._locks: dict[int, Lock] = {}
        self._relays: dict[int, Future[None]] = {}
        self._needs: dict[str, tuple[str, frozenset[str]]] = {}  # By task, with its digest.
        self._unserved = ""
        self._swept_at = time.monotonic()

    def _stir(self, *_: object) -> None:
        self._wake()

    def muster(self, wake: Callable[[], None]) -> None:
        """A lane whose lock is free would have its task taken back, so these come first."""
        self._wake, link = wake, self._depot.link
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
        """Those whose task was cancelled or taken back while no strategist ran."""
        depot, client = self._depot, self._depot.link.client
        query = f"WorkflowId STARTS_WITH 'layered/{depot.freight.name}/'"

        def placed() -> set[str]:
            with depot.ws.commit(exclusive=False) as ledger:
                busy = [(lane.task, lane.dispatch) for lane in ledger.lanes.values() if lane.task]
                return {depot.workflow_of(ledger.open[task], number) for task, number in busy}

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
            self._locks[lane], state = lock, ws.ledger.lane(lane)
            if not state.worker:
                local.recover(ws, lane)
            elif not state.verdict:
                self._spawn(lane, Relay(self._depot, lane).attach)

    def _spawn(self, lane: int, work: Callable[..., None], *arguments: object) -> None:
        self._relays[lane] = self._threads.submit(work, *arguments)
        self._relays[lane].add_done_callback(self._stir)

    def staff(self, held: set[int]) -> None:
        ws = self._ws
        self._depot.link.check()
        for lane in [lane for lane, relay in self._relays.items() if relay.done()]:
            self._relays.pop(lane).result()
        wanted = wanted_lanes(ws, self._size, held)
        self._take(wanted)
        for lane in sorted(self._locks.keys() - self._relays.keys()):
            state = ws.ledger.lane(lane)
            if lane not in wanted:
                self._locks.pop(lane).release()
            elif state.task and not state.claimed and not state.verdict:
                self._claim(lane, state.task)
        if time.monotonic() - self._swept_at > _SWEEP_S:
            self._swept_at = time.monotonic()
            self._threads.submit(self._sweep)
        self._say_what_is_missing()

    def _claim(self, lane: int, task_id: str) -> None:
        ws = self._ws
        arrival = outside.look(ws, lane)
        if arrival.report or arrival.rest_left_s or task_id in ws.ledger.held():
            return
        if not ws.ledger.open[task_id].base:  # Handed out before this run, to work in place.
            lanes.release(ws, lane, "it goes to a worker")
        elif claimed := lanes.claim(ws, lane):
            entry, text = claimed
            self._spawn(lane, Relay(self._depot, lane).begin, text, self._agents(entry))
            del self._needs[entry.id]

    def _agents(self, entry: Entry) -> frozenset[str]:
        ws = self._ws
        if self._needs.get(entry.id, ("",))[0] != entry.digest:
            self._needs[entry.id] = entry.digest, agents_of(records.read(ws, entry.id), ws.settings)
        rests = budget.resting(ws.ledger, time.time())
        return with_fallback(self._needs[entry.id][1], ws.settings, rests)

    def able_to_do(self, ready: list[Entry]) -> Iterator[Entry]:
        """A task that no worker can do stays in the queue, and holds up no other."""
        roster = self._depot.roster
        for entry in ready:
            if entry.mode == "plan" or roster.can_do(self._agents(entry)):
                yield entry
            elif not self._unserved:
                self._unserved = entry.id
                self._say_what_is_missing()

    def _say_what_is_missing(self) -> None:
        ws, roster = self._ws, self._depot.roster
        entry = ws.ledger.open.get(self._unserved)
        agents = self._agents(entry) if entry and not entry.lane else None
        if agents is None or roster.can_do(agents):
            self._unserved = ""
        text = " ".join(list(self._depot.troubles.values())[:1])
        if not roster.is_reachable:
            text = f"Temporal at {self._depot.link.address} does not answer. Tasks wait for it."
        elif self._unserved:
            needs = f" with {' and '.join(sorted(agents))}" if agents else ""
            text = f"{self._unserved} waits for a worker{needs}: {roster.describe()}."
        if ws.flag(WORKERS, text) and text:
            self._warn(text)

    def _sweep(self) -> None:
        with suppress(GitError):  # The next one will find the same refs.
            self._depot.freight.sweep()

    def dismiss(self) -> None:
        self._depot.stopping_since = time.monotonic()
        self._threads.shutdown()
        self._sweep()
        self._depot.link.close()
        self._ws.refresh()
        self._ws.flag(WORKERS, "")
        for lane, lock in self._locks.items():
            # The last look of the strategist must not take back what is still under way.
            if not self._ws.ledger.lane(lane).worker:
                lock.release()
