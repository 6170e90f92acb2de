"""Looks again at what is known to be red: tests that were written first, and what an undo broke."""

from collections.abc import Callable, Mapping
from contextlib import closing

from layered.checks.commands import checks_for
from layered.checks.gate import gate
from layered.checks.proof import owed
from layered.checks.wording import listed
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_task
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.environment import CommandRun
from layered.messages import Language
from layered.state.ledger import Ledger
from layered.state.lines import Broken, Owed
from layered.store import records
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
            runs = gate(tree, [*checks.values(), *again]).runs
    for task_id, tests in debts.items():
        own = [runs[check.command] for check in checks[task_id]]
        if (left := owed.still_red(tests, own)) != tests:
            ws.record(Owed(left, task=task_id))
    record_broken(ws, red, runs)


def commands_of(ws: Workspace, task_id: str) -> list[str]:
    """A task's approved checks or, for "", the project's."""
    if not task_id:
        return ws.settings.checks.of_the_project
    return parse_task(ws.control.approved(task_id) or b"").document.commands


def record_broken(ws: Workspace, names: list[str], runs: Mapping[str, CommandRun]) -> None:
    for name in names:
        red = [c for c in commands_of(ws, name) if c in runs and not runs[c].passed]
        if red != ws.refresh().broken.get(name, []):
            ws.record(Broken(red, task=name))


def told(ledger: Ledger, language: Language) -> list[str]:
    return [
        phrase("still_owed", language, id=task_id, detail=listed(tests))
        for task_id, tests in ledger.owed.items()
    ]
