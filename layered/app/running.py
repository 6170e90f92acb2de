"""Starts the layers: a strategist with its executors, either one alone, or the planner."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from layered.app import executor_pool, views
from layered.app.by_hand import leading
from layered.app.notify.relay import relaying
from layered.app.workspace import Warn, require_guardian
from layered.checks import runnable
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import block, code, shorten
from layered.contracts.phrases import phrase
from layered.errors import LayeredError
from layered.git import objects
from layered.messages import _
from layered.state import budget
from layered.state.lines import Capped, GoalSet, Paused, Reset, Rested, Resumed, Withdrawn
from layered.store import locate, requests
from layered.store.workspace import RESULT, TASK, Workspace, slot
from layered.strategic.dispatching import ExecutorPool, RunOptions
from layered.strategic.landing.preflight import uncommitted
from layered.strategic.loop import Strategist
from layered.strategic.planning.round import PlanningRound
from layered.strategic.session_state.state_file import bring_up_to_date

if TYPE_CHECKING:
    from layered.tactical.loop import Executor

__all__ = ["RunOptions"]  # Front doors fill it in.

# Makes what serves the lanes, once the run's settings are known.
MakePool = Callable[[Workspace], ExecutorPool]


def set_goal(ws: Workspace, text: str) -> list[str]:
    """Set the root's goal, which starts the budget again. The same goal once more only goes on.

    Returns what the guardian should be told about the goal that this one takes the place of.
    """
    require_guardian(_("set a goal"))
    ws.settings.find_agent(ws.settings.planner or ws.settings.default_agent)
    if not (text := block(text)):
        raise LayeredError(_("the goal is empty"))
    notes = []
    with ws.commit() as ledger:
        old = ledger.goals.get("")
        if old and old.text == text and not old.achieved and not old.stopped:
            return []
        if old and old.text != text and not old.achieved:
            notes.append(
                _("The earlier goal is set aside, not met: {text}", text=shorten(old.text, 200))
            )
        for request in list(ledger.requests.values()):
            if request.kind == "planning" and not request.task:
                ws.record(Withdrawn(request.id), durable=False)
                notes.append(
                    _(
                        "{id} is withdrawn with it: {message}",
                        id=request.id,
                        message=shorten(request.message, 200),
                    )
                )
        ws.control.allow([])
        caps = ledger.spent.caps
        ws.record(Reset(), GoalSet(text))
        usual = budget.in_force(ledger, ws.settings)
        if tighter := {n: c for n, c in caps.items() if c < (getattr(usual, n, None) or math.inf)}:
            ws.record(Capped(tighter))
    return notes


def goal_from_file(ws: Workspace, data: bytes, name: str, more: str) -> str:
    """A goal that has the planner split a file. A short file is quoted, for one without tools."""
    text = decode(data).text.strip()
    goal = phrase("carry_out", ws.language, detail=code(ws.in_project(name)))
    return "\n\n".join(filter(None, [goal, more, text if len(text) < 4000 else ""]))


def allowed_for_goal(ws: Workspace) -> list[str]:
    """The commands beyond `allow_commands` that may run unasked while the goal is open."""
    goal = ws.refresh().goals.get("")
    if not goal or goal.achieved:
        return []
    return [*ws.settings.checks.of_the_project, *ws.control.allowed()]


def pause(ws: Workspace) -> None:
    """Let the running tasks end, and start no more."""
    require_guardian(_("pause the run"))
    ws.record(Paused())


def resume(ws: Workspace) -> None:
    """Lift a pause, and try again the agents that rest or could not work."""
    require_guardian(_("resume the run"))
    with ws.commit() as ledger:
        if ledger.halt:
            ws.record(Resumed())
        for agent in budget.resting(ledger, time.time()):
            ws.record(Rested(agent, time.time()))
        requests.withdraw(ws, "agent")


def allow_for_goal(ws: Workspace, commands: list[str]) -> None:
    kept = dict.fromkeys([*ws.control.allowed(), *commands])
    ws.control.allow([command for command in kept if command])


def allow_for_run(ws: Workspace, commands: list[str]) -> Workspace:
    require_guardian(_("allow a command"))
    return ws.reopen(ws.settings.granting(commands))


def remember_command(ws: Workspace, command: str) -> None:
    """Keep a run's command, so that every hint for going on repeats its flags."""
    ws.control.remember_run_command(command)


def local_pool(jobs: int, *, unattended: bool) -> MakePool:
    return lambda ws: executor_pool.LocalPool(ws, jobs, unattended=unattended)


def parallel_warnings(ws: Workspace) -> list[str]:
    """What to know before work goes to worktrees."""
    if not objects.resolve(ws.project, "HEAD"):
        return [_("the project has no git commit, so writing tasks take turns")]
    if not (dirty := uncommitted(ws)):
        return []
    return [
        _(
            "worktrees will not see your uncommitted changes: {names}",
            names=shorten(", ".join(dirty), 200),
        )
    ]


def make_strategist(
    ws: Workspace,
    options: RunOptions,
    make_pool: MakePool | None,
    warn: Warn,
    *,
    unattended: bool = False,
) -> Strategist:
    """A strategist with the run's settings. With no pool, it waits for whoever serves the lanes."""
    for problem in runnable.warnings_for(ws.settings.checks.of_the_project, ws.project):
        warn(
            _(
                "{problem}. Correct it under [checks] in {path}",
                problem=problem,
                path=ws.shown("layered.toml"),
            )
        )
    ws = ws.reopen(ws.settings.granting(allowed_for_goal(ws), unattended=unattended))
    pool = make_pool(ws) if make_pool else None
    branch = options.branch or ws.settings.branch
    if options.jobs > 1 or branch or (pool and pool.is_remote):
        for warning in parallel_warnings(ws):
            warn(_("warning: {warning}", warning=warning))
    return Strategist(ws, replace(options, say=warn, branch=branch), pool)


def plan_once(ws: Workspace, interrupted: Callable[[], bool]) -> list[views.Row]:
    """Have the planner make one plan for the root's goal. Returns the tasks that it queued."""
    ws = ws.reopen(ws.settings.granting(allowed_for_goal(ws)))
    seq = ws.refresh().seq
    with leading(ws, 1):
        requests.withdraw(ws, "agent")
        PlanningRound(ws, "", interrupted, confirm=False).run()
    return [row for row in views.rows(ws.ledger) if ws.entry(row.id).added_seq > seq]


def make_executor(ws: Workspace, lane: int) -> "Executor":
    """An executor that runs by itself, and keeps session-state.md if no strategist does."""
    from layered.tactical.loop import Executor

    requests.withdraw(ws, "agent")  # Starting again is the guardian's way to say "retry".
    return Executor(ws, lane, lambda: bring_up_to_date(ws, wait=False))


def serve_in_pool(
    named: str | None,
    stopping_on_signals: Callable[[Callable[[], None]], AbstractContextManager[object]],
) -> None:
    """Be the executors of a `run`, in the process that its pool started."""
    from layered.tactical.loop import Executor

    def serve(ws: Workspace, lane: int, tie: executor_pool.Tie) -> None:
        executor = Executor(ws, lane)
        tie(executor.stop)
        with stopping_on_signals(executor.stop):
            executor.serve()

    executor_pool.join(locate.find(named), serve)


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
