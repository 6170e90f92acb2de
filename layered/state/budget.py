"""What may be spent, and which agents are resting. The decisions are pure, given the time."""

import msgspec

from layered.contracts.units import spoken
from layered.messages import _
from layered.settings.schema import Budget, Duration, Settings
from layered.state.entries import Entry
from layered.state.ledger import Ledger

# For a goal, unless one of these two is set: a planner can always think of more, and not every
# agent reports its cost.
DEFAULT = Budget(calls=200, time=Duration(8 * 3600))
_KINDS = {"usd": float, "calls": int, "tasks": int, "time": Duration}


def how_to_go_on(command: str = "layered run") -> str:
    ways = _("raise it (`layered budget --help` says how), or run `layered budget --reset`")
    return _("{ways}; then `{command}`", ways=ways, command=command)


def in_force(ledger: Ledger, settings: Settings) -> Budget:
    has_goal = any(not goal.achieved for goal in ledger.goals.values())
    budget = settings.budget
    if has_goal and budget.calls is None and budget.time is None:
        budget = msgspec.structs.replace(budget, calls=DEFAULT.calls, time=DEFAULT.time)
    caps = {
        name: None if cap is None else _KINDS[name](cap)
        for name, cap in ledger.spent.caps.items()
        if name in _KINDS
    }
    return msgspec.structs.replace(budget, **caps)


def caps_text(budget: Budget) -> str:
    caps = [
        budget.usd is not None and f"${budget.usd:g}",
        budget.calls is not None and _("{calls} agent calls", calls=budget.calls),
        budget.tasks is not None and _("{tasks} tasks", tasks=budget.tasks),
        budget.time is not None and spoken(budget.time),
    ]
    return ", ".join(cap for cap in caps if cap) or _("none")


def exhausted(
    ledger: Ledger, settings: Settings, now: float, *, new_task: bool = False
) -> str | None:
    """The cap that has been met, if one has."""
    budget = in_force(ledger, settings)
    spent = ledger.spent
    if budget.usd is not None and (spent.usage.cost_usd or 0) >= budget.usd:
        return _("the budget of ${usd:g} is spent", usd=budget.usd)
    if budget.calls is not None and spent.calls >= budget.calls:
        return _("the budget of {calls} agent calls is spent", calls=budget.calls)
    if budget.time is not None and spent.seconds_at(now) >= budget.time:
        return _("the budget of {time} is spent", time=spoken(budget.time))
    if new_task and budget.tasks is not None and spent.tasks >= budget.tasks:
        return _("the budget of {tasks} tasks is spent", tasks=budget.tasks)
    return None


def resting(ledger: Ledger, now: float) -> dict[str, float]:
    """Until when each agent that hit a limit rests."""
    return {name: rest.until for name, rest in ledger.rests.items() if rest.until > now}


def out_of_reach(ledger: Ledger, settings: Settings, now: float) -> dict[str, float]:
    """The rests that end after the time cap would be met. No run waits for one."""
    cap = in_force(ledger, settings).time
    return {} if cap is None else resting(ledger, now + max(cap - ledger.spent.seconds_at(now), 0))


def stand_in(name: str | None, settings: Settings, rests: dict[str, float]) -> str | None:
    fallback = settings.fallback
    return fallback if name in rests and fallback and fallback not in rests else name


def _needs_one_of(rests: dict[str, float], entry: Entry, settings: Settings) -> bool:
    needed: list[str | None] = [entry.limited_by] if entry.limited_by else []
    if entry.mode == "solo":
        needed.append(entry.agent or settings.default_agent)
    return any(stand_in(name, settings, rests) in rests for name in needed)


def startable(ledger: Ledger, settings: Settings, now: float) -> tuple[list[Entry], list[Entry]]:
    """Of the ready tasks that the budget allows: those that can start, and those that must wait."""
    ready = [] if ledger.halt else ledger.ready(settings.default_agent)
    if exhausted(ledger, settings, now, new_task=True):
        has_calls = not exhausted(ledger, settings, now)
        ready = [
            e
            for e in ready
            if (has_calls and e.began_seq) or (e.mode == "checks" and not has_calls)
        ]
    if far := out_of_reach(ledger, settings, now):
        ready = [entry for entry in ready if not _needs_one_of(far, entry, settings)]
    rests = resting(ledger, now)
    waiting = {
        e.id: e
        for e in ready
        if e.not_before > now or (rests and _needs_one_of(rests, e, settings))
    }
    return [entry for entry in ready if entry.id not in waiting], list(waiting.values())
