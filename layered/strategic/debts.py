"""Looks again at what is known to be red: tests that were written first, and what an undo broke."""

from collections.abc import Callable
from contextlib import closing

from layered.checkout.tracking.work import Version
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks.commands import checks_for
from layered.checks.exam import marking
from layered.checks.exam.hall import Hall
from layered.checks.exam.showing import requirement
from layered.checks.gate import Gate
from layered.checks.proof import owed
from layered.checks.wording import listed
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_task
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.messages import Language
from layered.state.ledger import Ledger
from layered.state.lines import Broken, Owed
from layered.store import exams, records
from layered.store.workspace import Workspace
from layered.strategic.project_tree import as_it_stands
from layered.system.process import Supervisor


def look_at(ws: Workspace, interrupted: Callable[[], bool]) -> None:
    """Run the checks of the tasks concerned, and record what is still red."""
    debts, red = dict(ws.refresh().owed), list(ws.ledger.broken)
    if not debts and not red:
        return
    port = LanePort(ws, None, interrupted)
    with closing(Supervisor(ws.control.disk, "owed")) as supervisor:
        tree, environment = as_it_stands(ws, port, supervisor, "owed", 1)
        always = ws.settings.checks.always
        checks = {n: checks_for(environment, records.read(ws, n).commands, always) for n in debts}
        again = [checks_for(environment, commands_of(ws, name)) for name in red]
        with local.holding_tree(ws, port, supervisor, shared=False):
            runs = Gate(tree, [*checks.values(), *again]).run().runs
            now = tree.tracker().snapshot()
        for name in red:
            failing = [c for c in commands_of(ws, name) if not runs[c].passed]
            failing += failing_requirements(ws, name, environment, now.tree, now.head)
            record_broken(ws, name, [one for one in ws.ledger.broken[name] if one in failing])
    for task_id, tests in debts.items():
        own = [runs[check.command] for check in checks[task_id]]
        if (left := owed.still_red(tests, own)) != tests:
            ws.record(Owed(left, task=task_id))


def commands_of(ws: Workspace, task_id: str) -> list[str]:
    """A task's approved checks or, for "", the project's."""
    if not task_id:
        return ws.settings.checks.of_the_project
    return parse_task(ws.control.approved(task_id) or b"").document.commands


def failing_requirements(
    ws: Workspace, task_id: str, environment: Environment, tree: str, head: str
) -> list[str]:
    """Run an ended task's exam on a tree, and quote the requirements whose tests fail."""
    if not task_id or not tree:
        return []
    hall = Hall(environment, ScratchTrees(ws), head)
    rows = marking.marked(marking.run_again(exams.recorded(ws, task_id), hall, Version(tree)))
    return [f"“{requirement(one.row, ws.language)}”" for one in rows if one.failing]


def record_broken(ws: Workspace, task_id: str, red: list[str]) -> None:
    if red != ws.refresh().broken.get(task_id, []):
        ws.record(Broken(red, task=task_id))


def told(ledger: Ledger, language: Language) -> list[str]:
    return [
        phrase("still_owed", language, id=task_id, detail=listed(tests))
        for task_id, tests in ledger.owed.items()
    ]
