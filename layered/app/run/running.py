"""Starts the layers: a strategist with its executors, either one alone, or the planner."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from layered.app.chat.by_hand import leading
from layered.app.guardian.steering import allowed_for_goal
from layered.app.notify.relay import relaying
from layered.app.views import queries
from layered.app.workspace import Warn
from layered.checkout.checkout import keeps_work_out
from layered.checkout.commits import writing
from layered.checks import runnable
from layered.contracts.markdown.text import shorten
from layered.git import objects
from layered.git.repository import git_top
from layered.messages import N_, _
from layered.sandbox.backend import require_closed_network
from layered.store import requests
from layered.store.control import tree_lock
from layered.store.workspace import RESULT, TASK, Workspace, slot
from layered.strategic.dispatching import ExecutorPool, RunOptions
from layered.strategic.landing.preflight import uncommitted
from layered.strategic.loop import Strategist
from layered.strategic.planning.round import PlanningRound
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.tactical.loop import Executor

__all__ = ["RunOptions"]  # Front doors fill it in.

# Makes what serves the lanes, once the run's settings are known.
MakePool = Callable[[Workspace], ExecutorPool]


def _parallel_warning(ws: Workspace) -> str:
    """What to know before work goes to worktrees, if anything."""
    if not objects.resolve(ws.project, "HEAD"):
        return _("the project has no git commit, so writing tasks take turns")
    names = shorten(", ".join(uncommitted(ws)), 200)
    return names and _("worktrees will not see your uncommitted changes: {names}", names=names)


def make_strategist(
    ws: Workspace, options: RunOptions, make_pool: MakePool | None, warn: Warn
) -> Strategist:
    """A strategist with the run's settings. With no pool, it waits for whoever serves the lanes."""
    require_closed_network(ws.settings)
    path = ws.shown("layered.toml")
    checks = [] if ws.settings.worktree.setup else ws.settings.checks.of_the_project
    for problem in runnable.warnings_for(checks, ws.project):  # A set-up may yet install them.
        warn(_("{problem}. Correct it under [checks] in {path}", problem=problem, path=path))
    ws = ws.reopen(ws.settings.granting(allowed_for_goal(ws)))
    _take_back_a_broken_write(ws)
    pool = make_pool(ws) if make_pool else None
    branch = options.branch or ws.settings.branch
    has_worktrees = bool(options.jobs > 1 or branch or (pool and pool.is_remote))
    if not has_worktrees and (found := keeps_work_out(ws.project, ws.settings)):
        has_worktrees = True
        text = N_("{name} names a database and no sandbox can hide it, so tasks work in worktrees")
        warn(_(text, name=found[0].name))
    if has_worktrees and (warning := _parallel_warning(ws)):
        warn(_("warning: {warning}", warning=warning))
    return Strategist(ws, replace(options, say=warn, branch=branch), pool, has_worktrees)


def _take_back_a_broken_write(ws: Workspace) -> None:
    """Otherwise a file that a failed landing cut short would pass for the user's own edit."""
    with tree_lock(ws.project).held(wait_s=0) as is_ours:
        if is_ours and (top := git_top(ws.project)):
            writing.take_back(top)


def plan_once(
    ws: Workspace, interrupted: Callable[[], bool], say: Warn, *, is_watched: bool
) -> list[queries.Row]:
    """Have the planner make one plan for the root's goal. Returns the tasks that it queued."""
    ws = ws.reopen(ws.settings.granting(allowed_for_goal(ws)))
    seq = ws.refresh().seq
    with leading(ws, 1):
        requests.withdraw(ws, "agent")
        PlanningRound(ws, "", interrupted, confirm=False, is_watched=is_watched, say=say).run()
        if (goal := ws.refresh().goals[""]).confirmed and goal.is_stale:  # An answer differs.
            seq = ws.ledger.seq
            PlanningRound(ws, "", interrupted, confirm=False, say=say).run()
    return [row for row in queries.rows(ws.ledger) if ws.entry(row.id).added_seq > seq]


def make_executor(ws: Workspace, lane: int) -> Executor:
    """An executor that runs by itself, and keeps session-state.md if no strategist does."""
    requests.withdraw(ws, "agent")  # Starting again is the guardian's way to say "retry".
    return Executor(ws, lane, lambda: bring_up_to_date(ws, wait=False))


def lane_files(ws: Workspace, lane: int) -> tuple[str, str]:
    """Where a lane's task and result are, as the user would type it."""
    return ws.shown(slot(lane, TASK)), ws.shown(slot(lane, RESULT))


def lead_when_free(
    ws: Workspace,
    options: RunOptions,
    make_pool: MakePool,
    stops: list[Callable[[], None]],
    stopping: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Run the layers until `stopping`, as soon as no other strategist does. Adds to `stops`."""
    while ws.control.strategist_lock().holder() and ws.control.strategist_lock().is_held():
        options = replace(options, takes_over=True)
        if stopping.is_set():
            return
        time.sleep(0.3)
    strategist = make_strategist(ws, options, make_pool, warn)
    stops.append(strategist.stop)
    if not stopping.is_set():
        with relaying(ws, warn):
            strategist.lead()
