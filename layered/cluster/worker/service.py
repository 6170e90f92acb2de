"""A worker: it keeps itself on the roster, takes dispatches, and heartbeats for each."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec
from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import TerminatedError
from temporalio.service import RPCError
from temporalio.worker import Worker as Poller

from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.worktree import Worktree, worktrees_folder
from layered.cluster.link import RETRY_S, RPC_TIMEOUT, Link, is_gone
from layered.cluster.mailbox import Mailbox
from layered.cluster.messages import VERSION, Card, Outcome
from layered.cluster.worker.dispatch import WorkerContext, WorkerDispatch
from layered.cluster.worker.port import WorkerPort
from layered.cluster.workflows import DISPATCH, DOWN, PRESENCE, QUEUE, Ticket
from layered.contracts.stops import StopCode, Stopped
from layered.errors import LayeredError
from layered.git.objects import require_committing
from layered.git.remote import Remote
from layered.messages import N_, _
from layered.settings.schema import AgentSettings
from layered.store.workspace import Workspace
from layered.system import survivors
from layered.system.process import Supervisor, find_program

_OWNER = "worker"


class _Lease:
    """The worker's hold on an activity, renewed by heartbeats.

    The lease ends before the server gives up, so that two workers never have the same task.
    """

    def __init__(self, link: Link, lost_after_s: float) -> None:
        self._link = link
        self._lost_after_s = lost_after_s
        self._is_lost = False
        self._renew(time.monotonic())

    def _renew(self, since: float) -> None:
        self._until = since + self._lost_after_s * 2 / 3

    def is_lost(self) -> bool:
        self._is_lost |= time.monotonic() > self._until
        return self._is_lost

    async def keep(self) -> None:
        """Renew the lease from inside its activity, until the lease is lost.

        Heartbeats are also sent by hand, since only those say whether they arrived.
        """
        handle = self._link.client.get_async_activity_handle(task_token=activity.info().task_token)
        pause_s = every_s = self._lost_after_s / 6
        while not self.is_lost():
            activity.heartbeat()
            await asyncio.sleep(pause_s)
            sent_at = time.monotonic()
            pause_s = min(RETRY_S, every_s)
            try:
                await handle.heartbeat(rpc_timeout=timedelta(seconds=every_s * 2))
            except AsyncActivityCancelledError:
                self._is_lost = True
            except RPCError as error:
                self._is_lost |= is_gone(error)
            else:
                self._renew(sent_at)
                pause_s = every_s


def runnable_agents(ws: Workspace) -> dict[str, AgentSettings]:
    return {
        name: agent
        for name, agent in ws.settings.agents.items()
        if not agent.is_local
        or find_program(agent.program, ws.project, {**os.environ, **agent.env})
    }


class Worker:
    def __init__(
        self, ws: Workspace, address: str, name: str, slots: int, say: Callable[[str], None]
    ) -> None:
        remote = Remote(ws.top, ws.settings.cluster.remote)
        agents = runnable_agents(ws)
        self.card = Card(name, remote.identify(), list(agents), slots, VERSION)
        require_committing(ws.top)
        self._context = WorkerContext(ws, remote, agents, Supervisor(ws.control.disk, _OWNER))
        self._link = Link(ws, address)
        self._say = say
        self._dispatches = ThreadPoolExecutor(slots, thread_name_prefix="dispatch")
        self._stopping = False
        self._presence: WorkflowHandle[Any, Any] | None = None

    def stop(self) -> None:
        """Ask the worker to stop. Safe in a signal handler."""
        self._stopping = True

    def serve(self) -> None:
        context = self._context
        lock = context.ws.control.lock(_OWNER)
        if not lock.own():
            problem = _(
                "this clone has a worker already (PID {holder})", holder=lock.holder() or "unknown"
            )
            raise LayeredError(problem, fix=_("give that one more --slots"))
        with lock, context.supervisor.holding(lock), closing(context.supervisor):
            self._take_dispatches()

    def _take_dispatches(self) -> None:
        link, card = self._link, self.card
        self._clear_up()
        for queue, work, most in (
            (card.queue, self._dispatch, card.slots),
            (f"{card.queue}/presence", self._be_present, 2),
        ):
            options: dict[str, Any] = {"activities": [work], "max_concurrent_activities": most}
            link.serve(partial(Poller, link.client, task_queue=queue, **options))
        present = link.start(self._stay_on_the_roster())
        try:
            while not self._stopping:
                link.check()
                with suppress(TimeoutError):
                    present.result(0.2)
        finally:
            self._stopping = True
            present.cancel()
            if self._presence:
                with suppress(RPCError, TimeoutError):
                    link.start(self._presence.terminate()).result(3)
            self._dispatches.shutdown()
            link.close()

    def _clear_up(self) -> None:
        """Remove the processes and worktrees that a killed worker left behind."""
        ws = self._context.ws
        survivors.end_all(ws.control.disk, _OWNER)
        pool = TreePool(ws)
        for lease in pool.leases():
            if lease.owner.startswith("worker-") and not lease.is_free:
                pool.give_back(lease)
        for path in worktrees_folder(ws).glob("worker-*"):
            Worktree(ws, path.name).remove()

    async def _stay_on_the_roster(self) -> None:
        card = self.card
        is_away = False
        ticket = Ticket(
            f"{card.queue}/presence", float(self._context.ws.settings.cluster.lost_after)
        )
        while True:
            try:
                self._presence = self._presence or await self._link.client.start_workflow(
                    PRESENCE,
                    ticket,
                    id=card.queue,
                    task_queue=QUEUE,
                    memo={"card": msgspec.json.encode(card).decode()},
                    id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                    rpc_timeout=RPC_TIMEOUT,
                )
                if is_away:
                    await self._presence.describe(rpc_timeout=RPC_TIMEOUT)
                    self._say(_("Temporal answers again."))
                is_away = False
                await self._presence.result()
                self._presence = None
            except WorkflowFailureError as failure:
                self._presence = None
                if isinstance(failure.cause, TerminatedError):
                    problem = _("another worker has taken the name {name}", name=card.name)
                    raise LayeredError(problem, fix=_("give each its own --name")) from None
            except RPCError as error:
                if is_gone(error):
                    self._presence = None
                elif not is_away:
                    is_away = True
                    text = N_("Temporal at {address} does not answer. Waiting for it.")
                    self._say(_(text, address=self._link.address))
                await asyncio.sleep(RETRY_S)

    @activity.defn(name=PRESENCE)
    async def _be_present(self, ticket: Ticket) -> None:
        await _Lease(self._link, ticket.lost_after_s).keep()

    @activity.defn(name=DISPATCH)
    async def _dispatch(self, ticket: Ticket) -> None:
        info = activity.info()
        lease = _Lease(self._link, ticket.lost_after_s)
        handle = self._link.client.get_workflow_handle(
            info.workflow_id or "", run_id=info.workflow_run_id
        )
        keeping = asyncio.create_task(lease.keep())
        try:
            try:
                running = self._dispatches.submit(self._work, handle, lease, ticket)
            except RuntimeError:  # We are stopping, so it is handed back at once.
                await asyncio.to_thread(self._work, handle, lease, ticket)
            else:
                await asyncio.wrap_future(running)
        except Exception:
            traceback.print_exc()  # Temporal would only pass it on.
            raise
        finally:
            keeping.cancel()

    def _work(self, handle: WorkflowHandle[Any, Any], lease: _Lease, ticket: Ticket) -> None:
        def why_stop() -> StopCode | None:
            return "worker_stopped" if self._stopping else None

        port = WorkerPort(partial(Mailbox, self._link, handle, DOWN), why_stop, lease.is_lost)
        with closing(port.mailbox):
            try:
                order = port.order(ticket.lost_after_s)
            except Stopped as stopped:
                return port.conclude(Outcome(stopped=str(stopped), stop_code=stopped.code))
            task_id = order.assignment.task_id
            self._say(_("{task_id} begins", task_id=task_id))
            outcome = WorkerDispatch(self._context, order, port).run()
            ending = (
                outcome.result.status
                if outcome.result
                else _("goes back: {stopped}", stopped=outcome.stopped)
            )
            return self._say(
                f"{task_id} {'was given up: it lost touch' if lease.is_lost() else ending}"
            )
