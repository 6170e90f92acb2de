"""What a planner that remembers nothing needs to carry on. Its size does not grow with history."""

from collections.abc import Mapping
from dataclasses import dataclass

from layered.contracts.models import Goal, Result
from layered.contracts.reader import parse_result, parse_state
from layered.store.ledger import Entry
from layered.store.workspace import STATE, Workspace, record_path
from layered.strategic.state_view import mark

LIMIT = 7900  # Characters.
_MOST = 12  # Of each list. It is lowered until the text fits.


@dataclass(frozen=True, slots=True)
class Finished:
    entry: Entry
    mark: str
    result: Result


def finished(ws: Workspace, entry: Entry) -> Finished:
    result = parse_result(ws.disk.data(record_path(entry.id, "result.md")) or b"").document
    return Finished(entry, mark(entry, ws.language), result)


def goals(ws: Workspace) -> list[Goal]:
    return parse_state(ws.disk.data(STATE) or b"").document.goals


def brief(ws: Workspace, template: str, values: Mapping[str, object], limit: int = LIMIT) -> str:
    ledger = ws.refresh()
    state = parse_state(ws.disk.data(STATE) or b"").document
    recent = [finished(ws, ledger.ended[name]) for name in reversed(ledger.recent[-_MOST:])]
    short = [e for e in ledger.ended.values() if e.status in ("partial", "failed")]
    problems = [(entry.id, entry.output) for entry in reversed(short[-_MOST:])]
    named = {name for name, _ in problems}
    problems += [
        (item.entry.id, row.problem)
        for item in recent
        for row in item.result.problems[item.entry.id in named :][:2]
    ]
    text = ""
    for most in range(_MOST, 0, -1):
        text = ws.templates.render(
            template,
            most=most,
            language=ws.language,
            goals=sorted(state.goals, key=lambda goal: goal.checked),
            ended=len(ledger.ended),
            done=sum(entry.status == "done" for entry in ledger.ended.values()),
            recent=recent,
            problems=problems,
            current=[entry for entry in ledger.open.values() if entry.lane],
            queue=ledger.queue(),
            blockers=state.blockers,
            **values,
        )
        if len(text) <= limit:
            break
    return text
