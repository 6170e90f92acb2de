"""Says how a run came out, and what its exit code is."""

import time
from collections import Counter
from dataclasses import dataclass

from layered.app.views import gathered, queries
from layered.app.views.narration import moment
from layered.app.views.standing import assumptions, broken_checks, caveats
from layered.contracts.markdown.text import shorten
from layered.contracts.wire import Usage
from layered.contracts.words import word
from layered.messages import N_, _
from layered.state import budget, lines
from layered.state.ledger import Ledger
from layered.state.marks import Grounds
from layered.store.workspace import Workspace
from layered.strategic import debts
from layered.strategic.planning.goals import is_replaced


@dataclass(frozen=True, slots=True)
class Summary:
    rows: list[queries.Row]
    calls: int
    usage: Usage
    exit_code: int
    notes: list[str]
    first_failure: str | None  # A task that fell short, and that no other replaces.

    @property
    def counts(self) -> list[str]:
        """A sentence on how the tasks ended, and one on those that are worth a look."""
        kinds = {"claimed": _("done but claimed only"), "accepted": word("accepted")}
        endings = Counter(
            kinds.get(row.rung, _("done and {assurance}", assurance=word(row.rung)))
            if row.rung
            else word(row.state)
            for row in self.rows
        )
        counted = (_("{count} {kind}", count=n, kind=kind) for kind, n in endings.items())
        said = [_("{text}.", text=_(", ").join(counted))] if endings else []
        if count := sum(row.is_worth_a_look for row in self.rows):
            said.append(_("Worth a look: {count}. `layered review` says why.", count=count))
        return said


class RunTracker:
    """Follows the journal to know which tasks were part of this run."""

    def __init__(self, ws: Workspace) -> None:
        ledger = ws.refresh()
        self._ws = ws
        self._tasks: dict[str, None] = {}
        self._pursues = self._has_goal
        self._calls = ledger.calls
        self._usage = ledger.usage
        ws.journal.listeners.append(self._see)

    @property
    def _has_goal(self) -> bool:
        """Whether a goal is open.

        Cancelled tasks are then shown too, since the planner may have cancelled them.
        """
        return "" in self._ws.ledger.goals and not self._ws.ledger.goals[""].achieved

    def _see(self, line: lines.Line) -> None:
        if isinstance(line, lines.Verdict | lines.Claimed) or (
            isinstance(line, lines.Settled) and (line.status != "cancelled" or self._has_goal)
        ):
            self._tasks[line.task] = None

    def summary(self, only: list[str] | None = None) -> Summary:
        """Sum the run up. `only` limits that to the tasks that one executor handled."""
        ws = self._ws
        ledger = self._ws.refresh()
        names = dict.fromkeys([*self._tasks, *ledger.open] if only is None else only)
        rows = _rows(ledger, list(names))
        requests = ledger.requests.values()
        needs_guardian = any(
            r.task in names or r.kind == "reused" or r.rules.is_pause for r in requests
        )
        is_unfinished = any(row.state != "done" for row in rows)
        goal = ledger.goals.get("") if only is None else None
        notes = []
        if goal and (not goal.achieved or self._pursues) and not goal.stopped:
            # A failure that was replaced is no failure of the run.
            is_unfinished = not goal.achieved or any(row.id in ledger.open for row in rows)
            needs_guardian = needs_guardian or any(r.rules.holds_goal for r in requests)
            outcome = word("met") if goal.achieved else _("not met yet")
            notes.append(_("Goal {outcome}: {text}", outcome=outcome, text=shorten(goal.text, 200)))
            notes += [*assumptions(goal), *caveats(goal, ws.language)]
        if only is None and ledger.owed:
            is_unfinished = True
            notes += debts.told(ledger, ws.language)
        notes += broken_checks(ledger)
        spent = budget.exhausted(ledger, ws.settings, time.time(), new_task=True)
        if spent and (ledger.ready(None) or (goal and not goal.achieved and not goal.stopped)):
            needs_guardian = True
            wording = N_("Stopped: {spent}. To go on, {how_to_go_on}.")
            notes.append(
                _(wording, spent=spent, how_to_go_on=budget.how_to_go_on(ws.control.run_command()))
            )
        far = budget.out_of_reach(ledger, ws.settings, time.time())
        for name, until in far.items() if is_unfinished else ():
            needs_guardian = True
            text = N_("{name} rests until {until}, beyond the time cap. Then run `{command}`.")
            notes.append(_(text, name=name, until=moment(until), command=ws.control.run_command()))
        if ledger.halt and (ledger.open or is_unfinished):
            needs_guardian = True
            notes.append(_("Paused. `layered resume` lifts the pause."))
        branch = ledger.gathering.branch
        if note := gathered.gathering_note(ws):
            notes.append(note)
        elif branch and any(ws.entry(row.id).landed for row in rows):
            notes.append(_("The work is on {branch}. Next: layered review", branch=branch))
        for name, cause in list(ledger.blocked().items())[:5]:
            if (state := ws.entry(cause).status or "") in ("undone", "cancelled"):
                why = _(
                    "{id} waits for {cause} ({state}).", id=name, cause=cause, state=word(state)
                )
                notes.append(why)
        exit_code = 0
        if needs_guardian and (is_unfinished or not rows):
            exit_code = 3
        elif is_unfinished or (only is None and ledger.invalid):
            exit_code = 1
        failures = [
            row.id
            for row in rows
            if row.state in ("partial", "failed") and not is_replaced(ledger, ws.entry(row.id))
        ]
        calls = ledger.calls - self._calls
        usage = ledger.usage.since(self._usage)
        return Summary(rows, calls, usage, exit_code, notes, failures[0] if failures else None)


def _rows(ledger: Ledger, names: list[str]) -> list[queries.Row]:
    """Build the summary's rows.

    A task that is judged counts by its verdict, since a strategist has only to settle it.
    """
    states = ledger.states()
    rows = []
    for entry in filter(None, map(ledger.get, names)):
        if entry.phase == "judged" and (verdict := entry.verdict):
            rows.append(queries.row(entry, verdict.status, Grounds.within(verdict)))
        else:
            rows.append(queries.row(entry, entry.status or states[entry.id]))
    return rows
