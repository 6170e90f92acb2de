"""run, plan, lead and work."""

import dataclasses
import os
import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import click

from layered.app.guardian import spending, steering
from layered.app.intake import importing
from layered.app.notify.relay import relaying, summary_text
from layered.app.panels.direct import require_shallow
from layered.app.run import executor_pool, running
from layered.app.run.running import RunOptions
from layered.app.run.summary import RunTracker, Summary
from layered.app.setup import readiness
from layered.app.workspace import Workspace, has_strategist
from layered.cli.commands.add import import_files, tick_option
from layered.cli.commands.documents import read_input
from layered.cli.context import (
    is_attended,
    named_workspace,
    open_workspace,
    require_extra,
    require_trust,
    show_what_waits,
    trust_option,
    warn,
)
from layered.cli.terminal.display import padded, request_text, say, table, usage_text
from layered.cli.terminal.live import Live
from layered.contracts.phrases import phrase
from layered.contracts.plans.finding import find_tasks
from layered.errors import LayeredError
from layered.messages import N_, _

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
branch_option = click.option(
    "--branch", metavar="NAME", help="Gather the work there, and leave your checkout alone."
)
_ROWS_SHOWN = 40


@contextmanager
def stopping_on_signals(stop: Callable[[], object] = lambda: None) -> Iterator[list[int]]:
    """Call `stop` on SIGINT, SIGTERM or SIGHUP, and yield the list of signals received.

    A signal only asks the loop to stop, so no write is cut short.
    """
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It is ignored under nohup.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def prepare(*, unattended: bool = False) -> Workspace:
    """Open a trusted workspace, and read its configuration before an agent can change it."""
    require_shallow()
    ws = open_workspace()
    require_trust(ws, may_ask=not unattended)
    ws = ws.reopen(ws.settings.granting([], unattended=unattended))
    ws.refresh()
    return ws


def choose_pool(
    ws: Workspace, jobs: int, cluster: str | None, tell: Callable[[str], None]
) -> running.MakePool:
    """What is to serve the lanes: executor processes here, or the workers of a cluster."""
    if cluster is None:
        return partial(executor_pool.LocalPool, size=jobs)
    require_extra("cluster", "temporalio")
    from layered.cluster.coordinator.pool import connect

    return connect(ws, jobs, cluster, tell)


def lead_and_report(ws: Workspace, options: RunOptions, make_pool: running.MakePool | None) -> int:
    for line in readiness.opening_lines(ws):
        say(line, err=True)
    ws.countdowns = {} if options.watch else None
    tracker = RunTracker(ws)
    live = Live(ws, attended=is_attended() and not ws.settings.unattended)
    with relaying(ws, live.warn) as notifiers:
        with live:
            options = dataclasses.replace(
                options,
                is_asked=lambda asked: live.is_attended or notifiers.may_answer(asked.id),
                is_watched=live.is_attended,
            )
            strategist = running.make_strategist(ws, options, make_pool, live.warn)
            with stopping_on_signals(strategist.stop) as signals:
                strategist.lead()
        summary = tracker.summary()
        notifiers.last_words = summary_text(ws, summary)
    _print_summary(ws, summary, interrupted=bool(signals))
    return 130 if signals else summary.exit_code


def _print_summary(ws: Workspace, summary: Summary, *, interrupted: bool) -> None:
    rows = summary.rows
    if rows:
        telling = sorted(rows, key=lambda row: row.doubt == 0 or row.state == "queued")
        say("\n" + table(rows if len(rows) <= _ROWS_SHOWN else telling[:_ROWS_SHOWN]))
        for number, text in enumerate(summary.counts):
            say(text, bold=not number)
    elif not (ws.ledger.requests or ws.ledger.flags or interrupted or summary.notes):
        say(_("Nothing to do. `layered add` queues a task."))
    for note in summary.notes:
        say(note, bold=True)
    if summary.calls:
        say(_("{text}.", text=usage_text(summary.calls, summary.usage)))
    show_what_waits(ws)
    if failed := summary.first_failure:
        text = N_("`layered show {failed}` has the evidence; `retry` or `accept` decides it.")
        say(_(text, failed=failed), err=True)
    if interrupted and ws.ledger.open:
        command = ws.control.run_command()
        say(_("Interrupted. `{run_command}` goes on from here.", run_command=command), err=True)


def _set_goal(ws: Workspace, goal: str, allowed: tuple[str, ...], *, asks: bool) -> None:
    """Set the goal and its allowed commands, so that an unattended run does not stop at once."""
    for note in steering.set_goal(ws, goal):
        warn(note)
    budget = spending.current(ws)
    default = ""
    if budget.caps != ws.settings.budget:
        default = _(" (with the default for a goal; see [budget])")
    if not ws.settings.unattended:  # The overview of such a run has them.
        say(_("Caps: {caps_text}{default}", caps_text=budget.caps_text, default=default), err=True)
    if not ws.settings.checks.of_the_project:
        warn(phrase("no_project_check", ws.language))
    steering.allow_for_goal(ws, list(allowed))
    if asks and is_attended() and readiness.sandbox_state(ws.settings).fix:
        known = ", ".join([*ws.settings.allow_commands, *steering.allowed_for_goal(ws)])
        text = N_("These may run unattended, for agents and in every plan: {known}")
        say(_(text, known=known or _("none yet")), err=True)
        typed = click.prompt(
            _("Any more? (such as: pytest, npm test)"), "", show_default=False, err=True
        )
        steering.allow_for_goal(ws, [part.strip() for part in typed.replace("，", ",").split(",")])


def _repeated() -> str:
    """This command with its options and without its goal, which is stored."""
    ctx = click.get_current_context()
    words = ["layered", "run"]
    for option in ctx.command.params:
        value = ctx.params.get(option.name or "")
        if not isinstance(option, click.Option) or not value or value == option.default:
            continue
        if option.name in ("files", "tick"):  # The plan is imported already.
            continue
        for one in value if isinstance(value, tuple) else [value]:
            words += [option.opts[-1]] if option.is_flag else [option.opts[-1], str(one)]
    if named := named_workspace():
        words += ["-w", named]
    return shlex.join(words)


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
    "--unattended", is_flag=True, help="Ask nothing. What an agent would ask for is denied."
)
@click.option("--file", "files", metavar="PLAN", multiple=True, help="Import this plan first.")
@tick_option
@branch_option
@click.option("--pr", is_flag=True, help="At the end, push the branch and open its pull request.")
@cluster_option
@_allow
@_watch
@_confirm
@trust_option
def run(
    goal: str | None,
    jobs: int,
    unattended: bool,
    files: tuple[str, ...],
    tick: bool,
    branch: str | None,
    pr: bool,
    cluster: str | None,
    allow: tuple[str, ...],
    watch: bool,
    confirm: bool,
) -> int:
    """Do the queued tasks, or plan and pursue a GOAL, until nothing more can run.

    Exits 0 if all is done, 1 if something is not, and 3 if it stopped for you or the budget.

    \b
    Example:
      layered run "Add CSV export, with tests and docs" --jobs 3 --branch csv --pr
    """
    ws = prepare(unattended=unattended)
    unattended = ws.settings.unattended
    if pr:
        from layered.app.forge import pull_request
        from layered.cli.commands.pull_request import propose

        branch = pull_request.pattern_for(ws, branch)
        pull_request.require_forge(ws)  # Now, and not after a night's work.
    # A cluster's troubles are flags, which `Live` shows already.
    make_pool = choose_pool(ws, jobs, cluster, lambda text: None)
    can_plan = ws.settings.agents and goal is None and len(files) == 1 and not tick
    if can_plan and os.path.isfile(files[0]) and find_tasks(*read_input(files[0])).is_unclear:
        warn(_("The structure of {name} is unclear, so the planner splits it.", name=files[0]))
        goal = steering.goal_from_file(ws, read_input(files[0])[0], files[0], "")
    elif files:
        import_files(ws, files, importing.Options(ticks=tick))
    elif tick:
        raise click.UsageError(_("--tick goes with --file"))
    if goal is not None:
        _set_goal(ws, goal, allow, asks=not (unattended or has_strategist(ws)))
        if has_strategist(ws):
            say(_("The strategist that is running takes the goal up, with its own options."))
            return 0
    elif allow:
        ws = steering.allow_for_run(ws, list(allow))
    ws.control.remember_run_command(_repeated())  # Every hint for going on repeats its flags.
    if unattended:
        for label, text in readiness.overview(ws, jobs, branch):
            say(f"{padded(label + ':', 9)}{text}", err=True)
        readiness.require_something_to_do(ws, is_local=cluster is None)
    options = RunOptions(watch, confirm, jobs=jobs, branch=branch)
    code = lead_and_report(ws, options, make_pool)
    if pr and code != 130:
        propose(ws)
    return code


@click.command("plan")
@click.argument("goal", required=False)
@click.option(
    "--from",
    "source",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="A plan or a specification to split into tasks.",
)
@_allow
@trust_option
def plan_only(goal: str | None, source: str | None, allow: tuple[str, ...]) -> int:
    """Have the planner queue tasks for GOAL, and run none. `layered run` goes on from there."""
    if goal is None and source is None:
        raise click.UsageError(_("give a GOAL, or --from FILE"))
    ws = prepare()
    if has_strategist(ws):
        fix = _("`layered run GOAL` gives the goal to that one")
        raise LayeredError(_("this workspace has a strategist already"), fix=fix)
    if source:
        goal = steering.goal_from_file(ws, read_input(source)[0], source, goal or "")
    _set_goal(ws, goal or "", allow, asks=False)
    with stopping_on_signals() as signals, Live(ws, attended=is_attended()) as live:
        rows = running.plan_once(ws, lambda: bool(signals), live.warn, is_watched=is_attended())
    ws.refresh()
    say(table(rows) or _("No task was queued."))
    for request in ws.ledger.requests.values():
        warn(request_text(request))
    if signals:
        return 130
    return 0 if rows or ws.ledger.goals[""].achieved else 3


@click.command()
@_watch
@_confirm
@click.option(
    "--lane", "lanes", multiple=True, type=click.IntRange(1, 9999), help="Also use this lane."
)
@trust_option
def lead(watch: bool, confirm: bool, lanes: tuple[int, ...]) -> int:
    """Run the strategist alone. It waits for each result, whoever writes it.

    The executor may be `layered work`, a chat window or a script of your own.
    """
    ws = prepare()
    text = N_("Tasks go to {task_file}; results are expected in {result_file}.")
    task_file, result_file = running.lane_files(ws, 1)
    say(_(text, task_file=task_file, result_file=result_file), err=True)
    return lead_and_report(ws, RunOptions(watch, confirm, lanes=list(lanes)), None)


@click.command()
@click.option("--lane", default=1, type=click.IntRange(1, 9999), help="The lane to serve.")
@click.option("--once", is_flag=True, help="Exit after one task.")
@click.option("--crew", "in_pool", is_flag=True, hidden=True)
@trust_option
def work(lane: int, once: bool, in_pool: bool) -> int:
    """Run one executor alone: do each task that appears in the lane's current-task.md.

    \b
    Example, after saving a task in workspace/current-task.md:
      layered work --once
    """
    if in_pool:
        executor = executor_pool.join(named_workspace())
        with stopping_on_signals(executor.stop):
            executor.serve()
        return 0
    ws = prepare()
    ws.countdowns = None if once else {}
    executor = running.make_executor(ws, lane)
    tracker = RunTracker(ws)
    say(_("Watching {path}.", path=running.lane_files(ws, lane)[0]), err=True)
    if ws.ledger.queue() and not has_strategist(ws):
        say(_("Queued tasks come here once `layered lead` runs."), err=True)
    live = Live(ws, attended=is_attended())
    relay = nullcontext() if has_strategist(ws) else relaying(ws, live.warn)
    with stopping_on_signals(executor.stop) as signals, relay, live:
        executor.serve(once=once)
    summary = tracker.summary(executor.handled)
    _print_summary(ws, summary, interrupted=bool(signals))
    return 130 if signals else summary.exit_code or (1 if executor.refused else 0)
