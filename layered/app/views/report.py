"""The morning's report."""

import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from layered.app.views.goal_lookup import find_goal
from layered.checkout.checkout import git_top
from layered.checkout.commits import target
from layered.contracts.markdown.text import code
from layered.contracts.phrases import phrase
from layered.contracts.wire import Usage
from layered.errors import InvalidError
from layered.messages import _
from layered.state import budget, lines
from layered.state.entries import Goal
from layered.store import journal
from layered.store.control import tree_lock
from layered.store.workspace import Workspace
from layered.strategic import debts
from layered.strategic.planning.brief import finished

_MOST_DRAWN = 80


@dataclass(slots=True)
class Spending:
    calls: int = 0
    unpriced: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)


def _by_agent(ws: Workspace, since: int, until: int) -> dict[str, Spending]:
    found: dict[str, Spending] = {}
    began: dict[tuple[str, str], float] = {}
    for raw in (ws.disk.data(journal.NAME, limit=1 << 31) or b"").split(b"\n"):
        with suppress(msgspec.DecodeError):
            line = journal.decode_line(raw)
            if 0 < until < line.seq:
                break
            if isinstance(line, lines.Called) and line.seq > since:
                began[line.task, line.agent] = line.ts.timestamp()
                found.setdefault(line.agent, Spending()).calls += 1
            elif isinstance(line, lines.Returned) and (spending := found.get(line.agent)):
                now = line.ts.timestamp()
                spending.seconds += now - began.pop((line.task, line.agent), now)
                spending.usage += line.usage
                if line.usage.cost_usd is None:
                    spending.unpriced += 1
    return found


def _gathered(ws: Workspace) -> target.Tip | None:
    top = git_top(ws.project)
    branches = {entry.onto for entry in ws.ledger.last_ended() if entry.landed}
    return next(filter(None, (target.gathering(top, onto) for onto in branches if top)), None)


def gathering_note(ws: Workspace) -> str | None:
    """What to tell the guardian while finished work waits on an integration branch."""
    if not (tip := _gathered(ws)):
        return None
    return _(
        "Your checkout was in the way, so finished work is on the branch "
        "{integration}. On {branch}, with your changes committed, run: git "
        "merge {argument}",
        integration=tip.integration,
        branch=tip.branch or _("your branch"),
        argument=shlex.quote(tip.integration or ""),
    )


def take_in_gathered(ws: Workspace) -> None:
    """Fast-forward the user's branch to the work that waits, if nothing is in the way now."""
    lock = tree_lock(ws.project)
    if (tip := _gathered(ws)) and lock.take(wait_s=2):
        try:
            target.take_in(git_top(ws.project) or ws.project, tip)
        finally:
            lock.release()
    if note := gathering_note(ws):
        raise InvalidError(note)


def write_report(ws: Workspace, *, everything: bool, goal: str | None = None) -> str:
    """Return the report, and keep it as report.md unless that is a file of the user's own."""
    text = report_text(ws, everything=everything, goal=goal)
    old = (ws.disk.data("report.md") or b"").decode(errors="replace")
    if not old or old.startswith(("# Report, ", "# 运行报告, ")):
        ws.disk.write("report.md", text.encode())
    return text


def _doubts(ws: Workspace) -> list[str]:
    """What the guardian should know before believing any ✅, or that the goal is met."""
    found = [] if ws.settings.examines else [phrase("no_exam", ws.language)]
    found += debts.told(ws.ledger, ws.language)
    if not (goal := ws.ledger.goals.get("")):
        return found
    if not ws.settings.checks.of_the_project:
        found.append(phrase("no_project_check", ws.language))
    return found + [phrase("goal_still_red", ws.language, detail=code(c)) for c in goal.still_red]


def report_text(ws: Workspace, *, everything: bool, goal: str | None = None) -> str:
    """The report on the current goal or budget, unless `everything` or a `goal` is asked for."""
    ledger = ws.refresh()
    since = 0 if everything else ledger.spent.since_seq
    until = 0
    entries = [e for e in ledger.ended.values() if e.settled_seq > since]
    entries += ledger.open.values()
    shown_goal = ledger.goals.get("")
    if goal:
        found = find_goal(ws, goal)
        entries, since, until = found.entries, found.aim.seq, found.aim.end_seq
        if found.aim is not ledger.aims[-1]:
            was_met = all(aim.seq != until for aim in ledger.aims)
            shown_goal = Goal("", found.aim.text, since, achieved=was_met)
    ended = [finished(ws, entry) for entry in entries if entry.status]
    states = ledger.states()
    drawn = entries[-_MOST_DRAWN:]
    return ws.templates.render(
        "report",
        language=ws.language,
        now=time.strftime("%Y-%m-%d %H:%M"),
        goal=shown_goal,
        ended=ended,
        open=[(entry, states[entry.id]) for entry in entries if not entry.status],
        requests=list(ledger.requests.values()),
        notes=[
            *ledger.flags.values(),
            *filter(None, [gathering_note(ws), budget.exhausted(ledger, ws.settings, time.time())]),
        ],
        doubts=_doubts(ws),
        agents=_by_agent(ws, since, until),
        drawn=drawn,
        nodes={entry.id: f"t{number}" for number, entry in enumerate(drawn)},
    )
