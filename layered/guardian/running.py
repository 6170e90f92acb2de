"""Runs the layers, and says how the run came out."""

from dataclasses import dataclass

from layered.agents.caller import depth
from layered.contracts.wire import Usage
from layered.errors import LayeredError
from layered.guardian import views
from layered.guardian.crew import Crew
from layered.store import lines
from layered.store.workspace import Workspace
from layered.strategic.strategist import Plan, Strategist

MOST_NESTED = 3


def require_shallow() -> None:
    if depth() >= MOST_NESTED:
        raise LayeredError(
            f"layered is already running {depth()} levels deep inside its own agents",
            fix="do the work here, or queue it with `layered add`",
        )


class Runner:
    """The strategist, with `jobs` executor processes of its own."""

    def __init__(self, ws: Workspace, plan: Plan, jobs: int) -> None:
        self._crew = Crew(ws, jobs, lambda: self._strategist.wake())
        self._strategist: Strategist = Strategist(ws, plan, self._crew.staff if jobs else None)

    def run(self) -> None:
        self._strategist.lead(self._crew.dismiss)

    def stop(self) -> None:
        self._strategist.stop()


@dataclass(frozen=True, slots=True)
class Summary:
    rows: list[views.Row]
    calls: int
    usage: Usage
    exit_code: int


class Tally:
    """Follows the journal to know which tasks were part of this run."""

    def __init__(self, ws: Workspace) -> None:
        ledger = ws.refresh()
        self._ws = ws
        self._tasks: dict[str, None] = {}
        self._calls, self._usage = ledger.calls, ledger.usage
        ws.journal.listeners.append(self._see)

    def _see(self, line: lines.AnyLine) -> None:
        if isinstance(line, lines.Verdict | lines.Claimed) or (
            isinstance(line, lines.Settled) and line.status != "cancelled"
        ):
            self._tasks[line.task] = None

    def summary(self, only: list[str] | None = None) -> Summary:
        """`only` limits it to what one executor handled."""
        ledger = self._ws.refresh()
        names = dict.fromkeys([*self._tasks, *ledger.open] if only is None else only)
        states = ledger.states()
        rows = []
        for entry in filter(None, map(ledger.get, names)):
            verdict = ledger.lane(entry.lane or 0).verdict  # Not settled yet.
            row = views.row(
                entry, entry.status or (verdict.status if verdict else states[entry.id])
            )
            row.assurance = verdict.assurance if verdict else row.assurance
            rows.append(row)
        asking = any(
            r.task in names or r.kind in ("reused", "agent") for r in ledger.requests.values()
        )
        broken = only is None and any(": error: " in message for message in ledger.flags.values())
        unfinished = any(row.state != "done" for row in rows)
        code = 3 if asking and (unfinished or not rows) else 1 if unfinished or broken else 0
        return Summary(rows, ledger.calls - self._calls, ledger.usage.since(self._usage), code)
