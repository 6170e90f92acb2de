"""The morning's report."""

import time
from contextlib import suppress

import msgspec

from layered.app.views.gathered import gathering_note
from layered.app.views.goal_lookup import find_aim, tasks_of_goal
from layered.app.views.narration import moment
from layered.app.views.queries import journal_lines
from layered.app.views.standing import broken_checks
from layered.app.views.surroundings import doubts_of, standing_of
from layered.contracts.phrases import phrase
from layered.state import budget, lines
from layered.state.entries import Goal, Spent
from layered.store import journal
from layered.store.workspace import Workspace
from layered.strategic.finished import Finished as Finished

_MOST_DRAWN = 80


def _by_agent(ws: Workspace, since: int, until: int) -> dict[str, Spent]:
    found: dict[str, Spent] = {}
    began: dict[tuple[str, str], float] = {}
    for raw in journal_lines(ws):
        with suppress(msgspec.DecodeError):
            line = journal.decode_line(raw)
            if 0 < until < line.seq:
                break
            if isinstance(line, lines.Called) and line.seq > since:
                began[line.task, line.agent] = line.ts.timestamp()
                found.setdefault(line.agent, Spent()).calls += 1
            elif isinstance(line, lines.Returned) and (spending := found.get(line.agent)):
                now = line.ts.timestamp()
                spending.seconds += now - began.pop((line.task, line.agent), now)
                spending.usage += line.usage
                if line.usage.cost_usd is None:
                    spending.unpriced += 1
    return found


def write_report(ws: Workspace, *, everything: bool, goal: str | None = None) -> str:
    """Return the report, and keep it as report.md unless that is a file of the user's own."""
    text = report_text(ws, everything=everything, goal=goal)
    old = (ws.disk.data("report.md") or b"").decode(errors="replace")
    if not old or old.startswith(("# Report, ", "# 运行报告, ")):
        ws.disk.write("report.md", text.encode())
    return text


def report_text(ws: Workspace, *, everything: bool, goal: str | None = None) -> str:
    """The report on the current goal or budget, unless `everything` or a `goal` is asked for."""
    ledger = ws.refresh()
    since = 0 if everything else ledger.spent.since_seq
    until = 0
    entries = [e for e in ledger.ended.values() if e.settled_seq > since]
    entries += ledger.open.values()
    shown_goal = ledger.goals.get("")
    if goal:
        aim = find_aim(ws, goal)
        entries, since, until = tasks_of_goal(ws, goal), aim.seq, aim.end_seq
        if aim is not ledger.aims[-1]:
            was_met = all(other.seq != until for other in ledger.aims)
            shown_goal = Goal("", aim.text, since, achieved=was_met)
    ended = [Finished(ws, entry) for entry in entries if entry.status]
    states = ledger.states()
    no_exam = [] if ws.settings.examines else [phrase("no_exam", ws.language)]
    drawn = entries[-_MOST_DRAWN:]
    return ws.templates.render(
        "report",
        language=ws.language,
        now=time.strftime("%Y-%m-%d %H:%M"),
        goal=shown_goal,
        moment=moment,
        ended=ended,
        open=[(entry, states[entry.id]) for entry in entries if not entry.status],
        requests=list(ledger.requests.values()),
        notes=[
            *ledger.flags.values(),
            *filter(None, [gathering_note(ws), budget.exhausted(ledger, ws.settings, time.time())]),
        ],
        doubts=[*no_exam, *broken_checks(ledger), *doubts_of(ws, shown_goal, ws.language)],
        standing=standing_of(ws) if shown_goal is ledger.goals.get("") else None,
        agents=_by_agent(ws, since, until),
        drawn=drawn,
        nodes={entry.id: f"t{number}" for number, entry in enumerate(drawn)},
    )
