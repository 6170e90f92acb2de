"""Which workers there are, and which of them gets a dispatch."""

import asyncio
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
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
    """Tracks the connected workers and their free slots. Any thread may call it."""

    def __init__(self, link: Link, repository: str, on_change: Callable[[], None]) -> None:
        self._link = link
        self._repository = repository
        self._on_change = on_change
        self._changed = threading.Condition()
        self._cards: dict[str, Card] = {}  # By the run of the worker's presence.
        self._shunned: dict[str, float] = {}
        self._load: Counter[str] = Counter()
        self._waiting: dict[int, frozenset[str]] = {}
        self.benched: set[str] = set()  # For the rest of the run, as a paused agent is.
        self.is_reachable = True
        link.start(self._look()).result()
        link.start(self._keep_looking())

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            await self._look()

    async def _look(self) -> None:
        before = (self._cards, self.is_reachable)
        cards = {}
        try:
            async for found in self._link.client.list_workflows(_QUERY, rpc_timeout=RPC_TIMEOUT):
                with suppress(msgspec.DecodeError):
                    text = await found.memo_value("card", "")
                    card = msgspec.json.decode(str(text), type=Card)
                    is_shunned = self._shunned.get(found.run_id, 0) > time.monotonic()
                    if card.repository == self._repository and not is_shunned:
                        cards[found.run_id] = card
            self.is_reachable = True
        except RPCError:
            self.is_reachable = False
        with self._changed:
            self._cards = cards if self.is_reachable else {}
            if before != (self._cards, self.is_reachable):
                self._changed.notify_all()
                self._on_change()

    @property
    def _usable(self) -> list[Card]:
        cards = self._cards.values()
        return [card for card in cards if card.version == VERSION and card.name not in self.benched]

    def can_do(self, agents: frozenset[str]) -> bool:
        return any(_has(card, agents) for card in self._usable)

    def bench_if_spare(self, name: str, agents: frozenset[str]) -> bool:
        with self._changed:
            if is_spare := any(c.name != name and _has(c, agents) for c in self._usable):
                self.benched = {*self.benched, name}
            return is_spare

    def describe(self) -> str:
        def has(card: Card) -> str:
            if card.version != VERSION:
                return _("another version of layered")
            if card.name in self.benched:
                return _("a fault that `layered inbox` names")
            return ", ".join(card.agents) or _("no agent")

        listed = sorted(
            _("{name} has {card}", name=card.name, card=has(card)) for card in self._cards.values()
        )
        return "; ".join(listed) or _("no worker is connected for this repository")

    def seat(
        self,
        dispatch: int,
        agents: frozenset[str],
        last: str,
        gives_up: Callable[[], object],
        on_wait: Callable[[], None],
    ) -> Card | None:
        """Wait for a free slot, in the order of dispatches, and return its worker's card.

        The worker that had the task `last` is preferred, since the agent's conversation is there.
        """
        self._waiting[dispatch] = agents
        try:
            for round_ in itertools.count():
                if not self.can_do(agents) or gives_up():
                    break
                if round_ == 3:
                    on_wait()
                with self._changed:
                    earlier = [needs for n, needs in list(self._waiting.items()) if n < dispatch]
                    free = [
                        card
                        for card in self._usable
                        if _has(card, agents)
                        and card.slots - self._load[card.name] > sum(_has(card, n) for n in earlier)
                    ]
                    if free:
                        card = min(
                            free, key=lambda c: (c.name != last, self._load[c.name] / c.slots)
                        )
                        del self._waiting[dispatch]
                        self.sit(card.name)
                        return card
                    self._changed.wait(0.3)
            return None
        finally:
            self._waiting.pop(dispatch, None)

    def sit(self, name: str) -> None:
        with self._changed:
            self._load[name] += 1
            self._changed.notify_all()

    def leave(self, name: str) -> None:
        with self._changed:
            self._load[name] -= 1
            self._changed.notify_all()

    def shun(self, name: str, seconds: float) -> None:
        """Ignore a lost worker for `seconds`, since Temporal goes on listing it for a while.

        A worker that starts again under the same name is welcome at once.
        """
        with self._changed:
            runs = [run for run, card in self._cards.items() if card.name == name]
            self._shunned |= dict.fromkeys(runs, time.monotonic() + seconds)
            self._cards = {run: card for run, card in self._cards.items() if run not in runs}
