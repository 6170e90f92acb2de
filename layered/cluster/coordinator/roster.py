"""Which workers there are, and which of them gets a dispatch."""

import asyncio
import threading
import time
from collections import Counter
from contextlib import suppress

import msgspec
from temporalio.service import RPCError

from layered.checks.policy import Policy
from layered.cluster.link import RPC_TIMEOUT, Link
from layered.cluster.messages import VERSION, Card
from layered.cluster.workflows import PRESENCE
from layered.contracts.models import Task
from layered.messages import _
from layered.settings.schema import Settings
from layered.state.budget import stand_in

ANY = "an agent"  # What a task needs if the strategist's settings name none.
_QUERY = f"WorkflowType = '{PRESENCE}' AND ExecutionStatus = 'Running'"
_EVERY_S = 1


def agents_of(task: Task, settings: Settings) -> frozenset[str]:
    needed = set()
    if task.mode in ("collab", "discussion"):
        needed |= {*(task.options.agents or settings.panel or settings.agents or [ANY])}
    if task.mode == "solo" or (needed and Policy(task, settings).must_change_a_file):
        needed |= {task.agent or settings.default_agent or ANY, *settings.escalate}
    has_prose = any(not criterion.command for criterion in task.criteria)
    if settings.reviewer and (has_prose or settings.review != "criteria"):
        needed.add(settings.reviewer)
    return frozenset(needed)


def with_fallback(
    agents: frozenset[str], settings: Settings, rests: dict[str, float]
) -> frozenset[str]:
    """Add the fallback to `agents` if one of them is waiting out a limit."""
    return agents | {stand_in(name, settings, rests) or name for name in agents}


def _has(card: Card, agents: frozenset[str]) -> bool:
    return agents <= {*card.agents, ANY} if card.agents else not agents


class Roster:
    """Tracks the connected workers. Any thread may call it."""

    def __init__(self, link: Link, repository: str) -> None:
        self._link = link
        self._repository = repository
        self._listed: dict[str, Card] = {}  # By the run of the worker's presence.
        self._shunned: dict[str, float] = {}
        self._benching = threading.Lock()
        self._benched: set[str] = set()  # For the rest of the run, as a paused agent is.
        self.is_reachable = True
        link.start(self._look()).result()
        link.start(self._keep_looking())

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            await self._look()

    async def _look(self) -> None:
        cards = {}
        try:
            async for found in self._link.client.list_workflows(_QUERY, rpc_timeout=RPC_TIMEOUT):
                with suppress(msgspec.DecodeError):
                    text = await found.memo_value("card", "")
                    card = msgspec.json.decode(str(text), type=Card)
                    if card.repository == self._repository:
                        cards[found.run_id] = card
            self.is_reachable, self._listed = True, cards
        except RPCError:
            self.is_reachable, self._listed = False, {}

    @property
    def _cards(self) -> list[Card]:
        now = time.monotonic()
        return [card for run, card in self._listed.items() if self._shunned.get(run, 0) <= now]

    def _able(self, agents: frozenset[str]) -> list[Card]:
        usable = (c for c in self._cards if c.version == VERSION and c.name not in self._benched)
        return [card for card in usable if _has(card, agents)]

    def can_do(self, agents: frozenset[str]) -> bool:
        return bool(self._able(agents))

    def bench_if_spare(self, name: str, agents: frozenset[str]) -> bool:
        with self._benching:
            if is_spare := any(card.name != name for card in self._able(agents)):
                self._benched.add(name)
            return is_spare

    def describe(self) -> str:
        def has(card: Card) -> str:
            if card.version != VERSION:
                return _("another version of layered")
            if card.name in self._benched:
                return _("a fault that `layered inbox` names")
            return ", ".join(card.agents) or _("no agent")

        listed = sorted(
            _("{name} has {card}", name=card.name, card=has(card)) for card in self._cards
        )
        return "; ".join(listed) or _("no worker is connected for this repository")

    def free_worker(self, agents: frozenset[str], load: Counter[str], last: str) -> Card | None:
        """The worker that had the task `last` comes first: the agent's conversation is there."""
        free = [card for card in self._able(agents) if load[card.name] < card.slots]
        return min(free, key=lambda c: (c.name != last, load[c.name] / c.slots), default=None)

    def shun(self, name: str, seconds: float) -> None:
        """Ignore a lost worker for `seconds`, since Temporal goes on listing it for a while.

        A worker that starts again under the same name is welcome at once.
        """
        runs = [run for run, card in self._listed.items() if card.name == name]
        self._shunned |= dict.fromkeys(runs, time.monotonic() + seconds)
