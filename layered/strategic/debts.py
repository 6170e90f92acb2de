"""Looks at the tests that tasks wrote first. A goal or a run is not complete while one is red."""

from collections.abc import Callable
from contextlib import closing

from layered.checks.commands import checks_for
from layered.checks.gate import gate
from layered.checks.proof import owed
from layered.checks.wording import listed
from layered.contracts.phrases import phrase
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.messages import Language
from layered.state.ledger import Ledger
from layered.state.lines import Owed
from layered.store import records
from layered.store.workspace import Workspace
from layered.strategic.project_tree import as_it_stands
from layered.system.process import Supervisor


def look_at(ws: Workspace, interrupted: Callable[[], bool]) -> None:
    """Run the checks of each task that is owed something, and record what is still red."""
    if not (debts := dict(ws.refresh().owed)):
        return
    port = LanePort(ws, None, interrupted)
    with closing(Supervisor(ws.control.disk, "owed")) as supervisor:
        tree, environment = as_it_stands(ws, port, supervisor, "owed", 1)
        always = ws.settings.checks.always
        checks = {n: checks_for(environment, records.read(ws, n).commands, always) for n in debts}
        with local.holding_tree(ws, port, supervisor, shared=False):
            runs = gate(tree, list(checks.values())).runs
    for task_id, tests in debts.items():
        own = [runs[check.command] for check in checks[task_id]]
        if (left := owed.still_red(tests, own)) != tests:
            ws.record(Owed(left, task=task_id))


def told(ledger: Ledger, language: Language) -> list[str]:
    return [
        phrase("still_owed", language, id=task_id, detail=listed(tests))
        for task_id, tests in ledger.owed.items()
    ]
