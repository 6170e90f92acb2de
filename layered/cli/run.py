"""run, plan, lead and work."""

import dataclasses
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import click

from layered.app import executor_pool, views
from layered.app.by_hand import leading
from layered.app.decide import require_guardian
from layered.app.notify.relay import relaying
from layered.app.running import RunTracker, Summary, get_ready, require_shallow, set_goal
from layered.cli.context import (
    is_attended,
    open_workspace,
    require_extra,
    require_trust,
    trust_option,
    workspace_option,
)
from layered.cli.display import request_text, say, table, usage_text
from layered.cli.live import Live
from layered.errors import LayeredError
from layered.state import budget
from layered.store import requests
from layered.store.workspace import RESULT, TASK, Workspace, slot
from layered.strategic.dispatching import ExecutorPool, RunOptions
from layered.strategic.planning.goals import is_replaced
from layered.strategic.planning.round import PlanningRound
from layered.strategic.session_state.state_file import bring_up_to_date

_watch = click.option("--watch", is_flag=True, help="Keep waiting for new tasks.")
_confirm = click.option("--confirm", is_flag=True, help="Ask before each handoff.")
_allow = click.option(
    "--allow", metavar="CMD", multiple=True, help="Adds to allow_commands, for this goal or run."
)
cluster_option = click.option(
    "--cluster",
    metavar="HOST:PORT",
    help="Have workers do the tasks, through this Temporal server.",
)
_ROWS_SHOWN = 40


@contextmanager
def stopping_on_signals(stop: Callable[[], object]) -> Iterator[list[int]]:
    """No write is cut short: a signal only asks the loop to stop. Yields those received."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # nohup
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def prepare() -> Workspace:
    require_shallow()
    ws = open_workspace()
    require_trust(ws)
    ws.project, ws.templates  # noqa: B018 - read now, before an agent can change them
    return ws


def warn(text: str) -> None:
    say(text, err=True, fg="yellow")


def make_pool(
    ws: Workspace,
    jobs: int,
    cluster: str | None,
    tell: Callable[[str], None],
    *,
    unattended: bool = False,
) -> ExecutorPool:
    """What serves the lanes: executor processes here, or the workers of a cluster."""
    if cluster is None:
        return executor_pool.LocalPool(ws, jobs, unattended=unattended)
    require_extra("cluster", "temporalio")
    from layered.cluster.coordinator.pool import ClusterPool

    return ClusterPool(ws, jobs, cluster, tell)


def _lead(
    ws: Workspace, options: RunOptions, pool: ExecutorPool | None, *, unattended: bool = False
) -> int:
    tracker = RunTracker(ws)
    with (
        relaying(ws, warn) as is_in_a_window,
        Live(ws, attended=is_attended() and not unattended) as live,
    ):
        options = dataclasses.replace(
            options, is_asked=lambda r: live.is_attended or is_in_a_window(r)
        )
        strategist = get_ready(ws, options, pool, warn, unattended=unattended)
        with stopping_on_signals(strategist.stop) as signals:
            strategist.lead()
    summary = tracker.summary()
    _print_summary(ws, summary, interrupted=bool(signals))
    return 130 if signals else summary.exit_code


def _print_summary(ws: Workspace, summary: Summary, *, interrupted: bool) -> None:
    rows = summary.rows
    counts: dict[str, int] = {}
    for row in rows:
        proof = {"claimed": "done but claimed only", "accepted": "accepted"}.get(
            row.assurance or ""
        )
        kind = proof or (f"done and {row.assurance}" if row.assurance else row.state)
        counts[kind] = counts.get(kind, 0) + 1
    if rows:
        telling = sorted(rows, key=lambda row: row.assurance == "checked" or row.state == "queued")
        say("\n" + table(rows if len(rows) <= _ROWS_SHOWN else telling[:_ROWS_SHOWN]))
        say(", ".join(f"{count} {kind}" for kind, count in counts.items()) + ".", bold=True)
    elif not (ws.ledger.requests or ws.ledger.flags or interrupted or summary.notes):
        say("Nothing to do. `layered add` queues a task.")
    for note in summary.notes:
        say(note, bold=True)
    if summary.calls:
        say(f"{usage_text(summary.calls, summary.usage)}.")
    for text in [*map(request_text, ws.ledger.requests.values()), *ws.ledger.flags.values()]:
        say(text, err=True, fg="yellow")
    if failed := next(
        (
            row.id
            for row in rows
            if row.state in ("partial", "failed") and not is_replaced(ws.ledger, ws.entry(row.id))
        ),
        None,
    ):
        say(f"`layered show {failed}` has the evidence; `retry` or `accept` decides it.", err=True)
    if interrupted and ws.ledger.open:
        say("Interrupted. `layered run` goes on from here.", err=True)


def _set_goal(ws: Workspace, goal: str, allowed: tuple[str, ...], *, asks: bool) -> None:
    """Everything that could stop the night at its first step is settled now."""
    if ws.control.strategist_lock().holder():
        raise LayeredError(
            "this workspace has a strategist already", fix="stop it before you set a goal"
        )
    set_goal(ws, goal)
    caps = budget.in_force(ws.ledger, ws.settings)
    default = " (with the default for a goal; see [budget])" * (caps != ws.settings.budget)
    say(f"Caps: {budget.caps_text(caps)}{default}", err=True)
    commands = [*ws.control.allowed(), *allowed]
    if asks and is_attended():
        known = ", ".join([*ws.settings.allow_commands, *ws.settings.checks.final, *commands])
        say(
            f"These may run unattended, for agents and in every plan: {known or 'none yet'}",
            err=True,
        )
        typed = click.prompt(
            "Any more? (such as: pytest, npm test)", "", show_default=False, err=True
        )
        commands += [command.strip() for command in typed.replace("，", ",").split(",")]
    ws.control.allow([command for command in dict.fromkeys(commands) if command])


@click.command()
@click.argument("goal", required=False)
@click.option(
    "-j",
    "--jobs",
    default=1,
    type=click.IntRange(1, 256),
    help="Lanes. Above 1, each task gets a worktree.",
)
@click.option(
    "--unattended", is_flag=True, help="Deny agents' permission prompts, and ask nothing in place."
)
@cluster_option
@_allow
@_watch
@_confirm
@trust_option
@workspace_option
@click.pass_context
def run(
    ctx: click.Context,
    goal: str | None,
    jobs: int,
    unattended: bool,
    cluster: str | None,
    allow: tuple[str, ...],
    watch: bool,
    confirm: bool,
) -> None:
    """Do the queued tasks, or plan and pursue a GOAL, until nothing more can run.

    Exits 0 if all is done, 1 if something is not, and 3 if it stopped for you or the budget.

    \b
    Example:
      layered run "Add CSV export, with tests and docs" --jobs 3
    """
    ws = prepare()
    pool = make_pool(
        ws, jobs, cluster, lambda text: None, unattended=unattended
    )  # Live shows flags.
    if goal is not None:
        _set_goal(ws, goal, allow, asks=True)
    elif allow:
        require_guardian("allow a command")
        ws.settings.grant(list(allow), unattended=False)
    ctx.exit(_lead(ws, RunOptions(watch, confirm, jobs=jobs), pool, unattended=unattended))


@click.command("plan")
@click.argument("goal")
@_allow
@trust_option
@workspace_option
@click.pass_context
def plan_only(ctx: click.Context, goal: str, allow: tuple[str, ...]) -> None:
    """Have the planner queue tasks for GOAL, and run none. `layered run` goes on from there."""
    ws = prepare()
    _set_goal(ws, goal, allow, asks=False)
    ws.settings.grant([*ws.control.allowed(), *ws.settings.checks.final], unattended=False)
    seq = ws.ledger.seq
    with leading(ws, 1), stopping_on_signals(lambda: None) as signals, Live(ws, attended=False):
        requests.withdraw(ws, "agent")
        PlanningRound(ws, "", lambda: bool(signals), confirm=False).run()
    rows = [row for row in views.rows(ws.ledger) if ws.entry(row.id).added_seq > seq]
    say(table(rows) or "No task was queued.")
    for request in ws.ledger.requests.values():
        warn(request_text(request))
    planned = rows or ws.ledger.goals[""].achieved
    ctx.exit(130 if signals else 0 if planned else 3)


@click.command()
@_watch
@_confirm
@click.option(
    "--lane", "lanes", multiple=True, type=click.IntRange(1, 9999), help="Also use this lane."
)
@trust_option
@workspace_option
@click.pass_context
def lead(ctx: click.Context, watch: bool, confirm: bool, lanes: tuple[int, ...]) -> None:
    """Run the strategist alone. It waits for each result, whoever writes it.

    The executor may be `layered work`, a chat window or a script of your own.
    """
    ws = prepare()
    say(f"Tasks go to {ws.shown(TASK)}; results are expected in {ws.shown(RESULT)}.", err=True)
    ctx.exit(_lead(ws, RunOptions(watch, confirm, lanes=list(lanes)), None))


@click.command()
@click.option("--lane", default=1, type=click.IntRange(1, 9999), help="The lane to serve.")
@click.option("--once", is_flag=True, help="Exit after one task.")
@click.option("--crew", "in_crew", is_flag=True, hidden=True)
@trust_option
@workspace_option
@click.pass_context
def work(ctx: click.Context, lane: int, once: bool, in_crew: bool) -> None:
    """Run one executor alone: do each task that appears in the lane's current-task.md.

    \b
    Example, after saving a task in workspace/current-task.md:
      layered work --once
    """
    from layered.tactical.loop import Executor

    if in_crew:
        ws = open_workspace()

        def serve(lane: int, tie: executor_pool.Tie) -> None:
            executor = Executor(ws, lane)
            tie(executor.stop)
            with stopping_on_signals(executor.stop):
                executor.serve()

        executor_pool.join(ws, serve)
        ctx.exit()
    ws = prepare()
    requests.withdraw(ws, "agent")
    tracker, executor = RunTracker(ws), Executor(ws, lane, lambda: bring_up_to_date(ws, wait=False))
    say(f"Watching {ws.shown(slot(lane, TASK))}.", err=True)
    if ws.ledger.queue() and not ws.control.strategist_lock().is_held():
        say("Queued tasks come here once `layered lead` runs.", err=True)
    relay = nullcontext() if ws.control.strategist_lock().is_held() else relaying(ws, warn)
    with stopping_on_signals(executor.stop) as signals, relay, Live(ws, attended=is_attended()):
        executor.serve(once=once)
    summary = tracker.summary(executor.handled)
    _print_summary(ws, summary, interrupted=bool(signals))
    ctx.exit(130 if signals else summary.exit_code or int(bool(executor.refused)))
