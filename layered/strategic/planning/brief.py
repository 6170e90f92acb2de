"""What a planner that remembers nothing needs to carry on. Its size does not grow with history."""

from collections.abc import Mapping

from layered.contracts.reader import parse_state
from layered.store import findings
from layered.store.workspace import STATE, Workspace
from layered.strategic.finished import Finished
from layered.strategic.planning.goals import is_replaced
from layered.strategic.session_state.state_view import mark

LIMIT = 7900  # Characters.
_MOST = 12  # Of each list. It is lowered until the text fits.


def failed_checks(ws: Workspace, parent: str) -> list[tuple[str, str]]:
    """For the last few tasks that still need a replacement, what their failed check printed."""
    short = [
        entry
        for entry in findings.ended_under(ws, parent)
        if entry.status in ("partial", "failed") and not is_replaced(ws.ledger, entry)
    ]
    outputs = [(entry.id, findings.failed_check_output(ws, entry)) for entry in short[-3:]]
    return [(name, output) for name, output in outputs if output]


def brief(
    ws: Workspace,
    template: str,
    values: Mapping[str, object],
    limit: int = LIMIT,
    parent: str | None = None,
) -> str:
    """Render the state of the work with `template`, shortening its lists to fit `limit`.

    With `parent`, only the tasks under that one are shown; "" is the root.
    """
    ledger = ws.refresh()
    state = parse_state(ws.disk.data(STATE) or b"").document
    ended = [entry for entry in ledger.ended.values() if parent in (None, entry.parent)]
    waiting = [entry for entry in ledger.open.values() if parent in (None, entry.parent)]
    recent = [Finished(ws, entry) for entry in reversed(ended[-_MOST:])]
    short = [e for e in ended if e.status in ("partial", "failed") and not is_replaced(ledger, e)]
    problems = [(entry.id, entry.output) for entry in reversed(short[-_MOST:])]
    named = {name for name, _ in problems}
    undone = sorted((e for e in ended if e.status == "undone"), key=lambda e: -e.updated_at)
    problems[:0] = [(e.id, f"{mark(e, ws.language)} {e.output or e.title}") for e in undone[:_MOST]]
    for item in recent:
        # The first problem of a task that is named is listed already, as its output.
        rows = item.result.problems[1:6] if item.entry.id in named else item.result.problems[:2]
        problems += [(item.entry.id, row.in_full) for row in rows]
    for most in range(_MOST, 0, -1):
        text = ws.templates.render(
            template,
            most=most,
            language=ws.language,
            goals=sorted([] if parent else state.goals, key=lambda goal: goal.checked),
            ended=len(ended),
            done=sum(entry.status == "done" for entry in ended),
            recent=recent,
            problems=problems,
            current=[entry for entry in waiting if entry.phase != "queued"],
            queue=[entry for entry in ledger.queue() if parent in (None, entry.parent)],
            blockers=state.blockers,
            **values,
        )
        if len(text) <= limit:
            break
    return text
