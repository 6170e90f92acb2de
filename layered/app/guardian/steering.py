"""Steers a run: its goal, the commands that it may use, and its pause."""

import math
import time

from layered.app.guardian.undo import dependants_of
from layered.app.workspace import require_guardian
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import block, code, shorten
from layered.contracts.phrases import phrase
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.messages import N_, _
from layered.state import budget
from layered.state.lines import Capped, GoalSet, Paused, Reset, Rested, Resumed, Withdrawn
from layered.store import requests, verdicts
from layered.store.workspace import Workspace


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
            if request.kind in ("planning", "plan") and not request.task:
                _drop_the_plan(ws, request)
                ws.record(Withdrawn(request.id), durable=False)
                wording = N_("{id} is withdrawn with it: {message}")
                notes.append(_(wording, id=request.id, message=shorten(request.message, 200)))
        ws.control.allow([])
        caps = ledger.spent.caps
        ws.record(Reset(), GoalSet(text))
        usual = budget.in_force(ledger, ws.settings)
        tighter: dict[str, float | None] = {
            name: cap
            for name, cap in caps.items()
            if cap is not None and cap < (getattr(usual, name, None) or math.inf)
        }
        if tighter:
            ws.record(Capped(tighter))
    return notes


def _drop_the_plan(ws: Workspace, request: Request) -> None:
    """Cancel the tasks that wait for this approval, and those of the planner's that need them."""
    held = [part.partition(":")[0] for part in request.subject.split()]
    later = [e.id for name in held for e in dependants_of(ws.ledger, name) if e.source == "planner"]
    for name in [*held, *later]:
        if entry := ws.ledger.open.get(name):
            verdicts.cancel(ws, entry)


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
