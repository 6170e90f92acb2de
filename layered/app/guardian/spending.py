"""Shows, raises and resets the budget."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from layered.app.workspace import require_guardian
from layered.errors import LayeredError
from layered.messages import _
from layered.settings.schema import Budget
from layered.state import budget
from layered.state.entries import Spent
from layered.state.lines import Capped, Reset
from layered.store.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Spending:
    caps: Budget
    caps_text: str
    spent: Spent
    seconds: float
    stop: str | None  # The cap that has been met, and how to go on.

    def to_json(self) -> dict[str, Any]:
        caps = {
            key: None if cap is None else float(cap)
            for key, cap in msgspec.structs.asdict(self.caps).items()
        }
        spent = {
            "usd": self.spent.usage.cost_usd,
            "calls": self.spent.calls,
            "tasks": self.spent.tasks,
            "time": self.seconds,
        }
        return {"caps": caps, "spent": spent, "calls_without_cost": self.spent.unpriced}


def current(ws: Workspace) -> Spending:
    ledger = ws.ledger
    now = time.time()
    met = budget.exhausted(ledger, ws.settings, now, new_task=True)
    stop = f"{met}: {budget.how_to_go_on(ws.control.run_command())}" if met else None
    caps = budget.in_force(ledger, ws.settings)
    return Spending(caps, budget.caps_text(caps), ledger.spent, ledger.spent.seconds_at(now), stop)


def change(
    ws: Workspace, caps: dict[str, float | None], lifted: Sequence[str] = (), *, reset: bool
) -> Spending:
    """Put caps in place of those in the settings. A run that is under way follows at once."""
    if reset:
        require_guardian(_("reset the budget"))
        ws.record(Reset())
    given = {name: cap for name, cap in caps.items() if cap is not None}
    if not all(map(math.isfinite, given.values())):
        raise LayeredError(_("a cap must be a number"))
    if given or lifted:
        require_guardian(_("raise the budget"))
        ws.record(Capped({**dict.fromkeys(lifted), **given}))
    return current(ws)
