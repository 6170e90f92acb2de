"""Applies a session-state.md that came in a chat's reply. It adds, and takes nothing away."""

from layered.app.intake.submit import from_values, submit
from layered.contracts import escape, vocabulary
from layered.contracts.models import State, Task
from layered.contracts.reader import parse_state
from layered.messages import _
from layered.state.lines import Noted
from layered.store.workspace import STATE, Workspace
from layered.strategic.session_state.state_file import bring_up_to_date, written_in
from layered.strategic.session_state.state_text import StateText
from layered.system.disk import digest


def apply(ws: Workspace, state: State, new_titles: list[str], *, only_shows: bool) -> list[str]:
    """Set its goals and blockers, queue its new lines, and say what that was."""
    if not only_shows:
        bring_up_to_date(ws)
    ledger = ws.refresh()
    old = ws.disk.data(STATE) or b""
    ours = parse_state(old).document
    goals = [goal for goal in state.goals if goal not in ours.goals]
    blockers = [text for text in state.blockers if text not in ours.blockers]
    titles = [*new_titles, *(e.title for e in [*ledger.open.values(), *ledger.last_ended()])]
    known = set(map(vocabulary.fold, titles))
    queued = [row for row in state.queue if not ledger.get(row.id or "")]
    lines = [row.text for row in queued if row.text and vocabulary.fold(row.text) not in known]
    told = [_("  Goal: {text}", text=goal.text) for goal in goals]
    told += [_("  Blocker: {text}", text=text) for text in blockers]
    told += [_("  Queued: {text}", text=text) for text in lines]
    if only_shows:
        return told
    tasks = [Task(language=state.language, title=t, type="implement", priority="P1") for t in lines]
    ws.record(Noted([], *written_in(state, ours)))
    submit(ws, [from_values(ws, task) for task in tasks])
    new = old = ws.disk.data(STATE) or b""
    for goal in goals:
        new = StateText(new, ledger.get).with_goal(goal.text, ticked=goal.checked)
    for text in blockers:
        new = StateText(new, ledger.get).with_line("blockers", f"- {escape.item(text)}")
    if new != old:
        ws.disk.exchange(STATE, new, expected=digest(old), durable=True)
    return told
