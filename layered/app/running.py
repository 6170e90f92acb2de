"""Runs the layers, and says how the run came out."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from layered.agents.caller import depth
from layered.app import report, views
from layered.app.decide import require_guardian
from layered.app.notify.relay import relaying
from layered.contracts.markdown.text import block, shorten
from layered.contracts.wire import Usage
from layered.errors import LayeredError
from layered.git import status, worktrees
from layered.git.repository import GitError, git, top_level
from layered.state import budget, lines
from layered.state.lines import GoalSet, Reset, Withdrawn
from layered.store.workspace import Workspace
from layered.strategic.dispatching import ExecutorPool, RunOptions
from layered.strategic.loop import Strategist

MOST_NESTED = 3


def require_shallow() -> None:
    if depth() >= MOST_NESTED:
        raise LayeredError(
            f"layered is already running {depth()} levels deep inside its own agents",
            fix="do the work here, or queue it with `layered add`",
        )


def set_goal(ws: Workspace, text: str) -> None:
    """Set the root's goal, which starts the budget again. The same goal once more only goes on."""
    require_guardian("set a goal")
    ws.settings.find_agent(ws.settings.planner or ws.settings.default_agent)
    if not (text := block(text)):
        raise LayeredError("the goal is empty")
    with ws.commit() as ledger:
        goal = ledger.goals.get("")
        if not goal or goal.text != text or goal.achieved or goal.stopped:
            for request in [
                r for r in ledger.requests.values() if r.kind == "planning" and not r.task
            ]:
                ws.record(Withdrawn(request.id), durable=False)
            ws.control.allow([])
            ws.record(Reset(), GoalSet(text))


def require_identity(top: Path) -> None:
    try:
        git(top, "var", "GIT_COMMITTER_IDENT")
    except GitError:
        raise LayeredError(
            "git has no identity to commit with", fix="set user.name and user.email with git config"
        ) from None


def parallel_warnings(ws: Workspace) -> list[str]:
    """Raises if worktrees could not commit."""
    if not (top := top_level(ws.project)) or not worktrees.resolve(top, "HEAD"):
        return ["the project has no git commit, so writing tasks take turns"]
    require_identity(top)
    own = os.path.relpath(ws.root, top) + "/"
    dirty = [name for name in status.uncommitted(top)[1] if not name.startswith(own)]
    return [
        f"worktrees will not see your uncommitted changes: {shorten(', '.join(dirty), 200)}"
    ] * bool(dirty)


def get_ready(
    ws: Workspace,
    options: RunOptions,
    pool: ExecutorPool | None,
    warn: Callable[[str], None],
    *,
    unattended: bool,
) -> Strategist:
    goal = ws.refresh().goals.get("")
    granted = (
        [*ws.control.allowed(), *ws.settings.checks.final] if goal and not goal.achieved else []
    )
    ws.settings.grant(granted, unattended=unattended)
    for warning in parallel_warnings(ws) if options.jobs > 1 or (pool and pool.is_remote) else []:
        warn(f"warning: {warning}")
    return Strategist(ws, options, pool)


def lead_when_free(
    ws: Workspace,
    jobs: int,
    pool: ExecutorPool,
    stops: list[Callable[[], None]],
    stopping: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Run the layers until `stopping`, as soon as no other strategist does. Adds to `stops`."""
    while ws.control.strategist_lock().holder() and ws.control.strategist_lock().is_held():
        if stopping.is_set():
            return
        time.sleep(0.3)
    strategist = get_ready(ws, RunOptions(watch=True, jobs=jobs), pool, warn, unattended=False)
    stops.append(strategist.stop)
    if not stopping.is_set():
        with relaying(ws, warn):
            strategist.lead()


@dataclass(frozen=True, slots=True)
class Summary:
    rows: list[views.Row]
    calls: int
    usage: Usage
    exit_code: int
    notes: list[str]


class RunTracker:
    """Follows the journal to know which tasks were part of this run."""

    def __init__(self, ws: Workspace) -> None:
        ledger = ws.refresh()
        self._ws = ws
        self._tasks: dict[str, None] = {}
        self._pursues = self._has_goal
        self._calls, self._usage = ledger.calls, ledger.usage
        ws.journal.listeners.append(self._see)

    @property
    def _has_goal(self) -> bool:
        """Then it may be the planner that withdrew a task, which the guardian should see."""
        return "" in self._ws.ledger.goals and not self._ws.ledger.goals[""].achieved

    def _see(self, line: lines.AnyLine) -> None:
        if isinstance(line, lines.Verdict | lines.Claimed) or (
            isinstance(line, lines.Settled) and (line.status != "cancelled" or self._has_goal)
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
        goal = ledger.goals.get("") if only is None else None
        notes = []
        if goal and (not goal.achieved or self._pursues) and not goal.stopped:
            # A failure that was replaced is no failure of the run.
            unfinished = not goal.achieved or any(row.id in ledger.open for row in rows)
            asking = asking or any(
                r.kind in ("plan", "planning", "check_timeout") for r in ledger.requests.values()
            )
            notes.append(
                f"Goal {'met' if goal.achieved else 'not met yet'}: {shorten(goal.text, 200)}"
            )
        spent = budget.exhausted(ledger, self._ws.settings, time.time(), new_task=True)
        if spent and (ledger.ready(None) or (goal and not goal.achieved and not goal.stopped)):
            asking = True
            notes.append(f"Stopped: {spent}. To go on, {budget.HOW_TO_GO_ON}.")
        notes += filter(None, [report.gathering_note(self._ws)])
        code = 3 if asking and (unfinished or not rows) else 1 if unfinished or broken else 0
        return Summary(
            rows, ledger.calls - self._calls, ledger.usage.since(self._usage), code, notes
        )
