"""The two workflows. Each runs one heartbeating activity on one worker, and never retries it."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

QUEUE = "layered"  # Strategists run the workflows, and workers only the activities.
DISPATCH, PRESENCE = "layered-dispatch", "layered-presence"
UP, DOWN = "up", "down"


@dataclass
class Ticket:
    queue: str
    lost_after_s: float


async def _hand_over(activity: str, ticket: Ticket) -> None:
    lost_after = timedelta(seconds=ticket.lost_after_s)
    await workflow.execute_activity(
        activity,
        ticket,
        task_queue=ticket.queue,
        schedule_to_start_timeout=lost_after,
        heartbeat_timeout=lost_after,
        start_to_close_timeout=timedelta(days=365),
        retry_policy=RetryPolicy(maximum_attempts=1),
    )


@workflow.defn(name=DISPATCH, sandboxed=False)
class Dispatch:
    """The workflow of one dispatch to a worker.

    Its signal handlers do nothing: both sides read the signals from the workflow's history, which
    outlives either side.
    """

    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await _hand_over(DISPATCH, ticket)

    @workflow.signal(name=UP)
    def up(self, part: bytes) -> None:
        pass

    @workflow.signal(name=DOWN)
    def down(self, part: bytes) -> None:
        pass


@workflow.defn(name=PRESENCE, sandboxed=False)
class Presence:
    """A workflow that stays open while its worker lives. Its memo holds the worker's card."""

    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await _hand_over(PRESENCE, ticket)
