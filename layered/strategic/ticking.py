"""Ticks the boxes of done tasks in the plans that they came from."""

from layered.contracts.plans.finding import ticked
from layered.contracts.wire import Progress, stamped
from layered.errors import LayeredError
from layered.messages import _
from layered.state.lines import Ticked
from layered.store.workspace import Workspace
from layered.system.disk import rewrite


def tick_plans(ws: Workspace) -> None:
    """Call this before the next task starts, or the tick would count as that task's change."""
    for name in list(ws.ledger.unticked):
        path, _sign, key = ws.entry(name).origin.rpartition("#")
        file = (ws.project / path).resolve()
        try:
            data = file.read_bytes()
            new = ticked(data, key)
            if new and new != data:
                rewrite(file, new, expected=data)
            problem = "" if new else _("it has no box for this task")
        except (LayeredError, OSError) as error:
            problem = getattr(error, "problem", str(error))
        if problem:
            ws.log(
                name,
                stamped(
                    Progress(
                        "warning", _("{path} was not ticked: {problem}", path=path, problem=problem)
                    )
                ),
            )
        ws.record(Ticked(task=name), durable=False)
