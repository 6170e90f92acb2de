"""What session-state.md shows of the journal: a pure function of the ledger."""

import time

from layered.contracts import models
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import Completed, Current, Language, State
from layered.contracts.phrases import phrase
from layered.contracts.vocabulary import MARKS
from layered.state.entries import Entry, Goal
from layered.state.ledger import RECENT, Ledger
from layered.strategic.planning import goals


def mark(entry: Entry, language: Language) -> str:
    """Return an ended task's mark. A bare ✅ means that it is proven, with nothing to add."""
    if entry.status is None or entry.status == "cancelled":
        return phrase("mark.cancelled", language)
    if entry.status == "undone":
        return phrase("mark.undone", language)
    notes = [] if entry.grounds.said("en") == ["proven"] else entry.grounds.said(language)
    sign = MARKS["partial" if entry.grounds.is_broken else entry.status]
    return f"{sign} ({', '.join(notes)})" if notes else sign


def blockers(ledger: Ledger, language: Language) -> list[str]:
    """List what holds the work up, each with the command that clears it."""
    found = []
    for request in list(ledger.requests.values())[:RECENT]:
        command = " / ".join(map(code, request.commands))
        about = f" ({request.task})" if request.task else ""
        found.append(f"{request.id}{about}: {shorten(request.message, 200)} → {command}")
    for name, cause in list(ledger.blocked().items())[:RECENT]:
        commands = f"{code(f'layered retry {cause}')} / {code(f'layered accept {cause}')}"
        found.append(f"{name} {phrase('blocked', language, detail=cause)} → {commands}")
    found += [shorten(message, 400) for message in list(ledger.flags.values())[:RECENT]]
    return [text.replace("<!--", "<! --") for text in found]


def view(ledger: Ledger, language: Language) -> State:
    waiting = ledger.waiting_tasks()
    current = []
    for entry in ledger.under_way():
        status = {"dispatched": "handed_out", "landing": "merging"}.get(entry.phase, "running")
        if entry.id in waiting:
            status = "waiting"
        usual = ledger.usual_duration_s(entry.mode)
        eta = time.strftime("%H:%M", time.localtime(entry.started + usual)) if usual else "—"
        current.append(Current(entry.id, phrase(status, language), entry.noted_eta or eta))
    ended = ledger.last_ended()
    return State(
        language=language,
        completed=[
            Completed(e.id, shorten(e.title, 200), mark(e, language), e.noted_output or e.output)
            for e in ended
        ],
        current=current,
        blockers=blockers(ledger, language),
    )


def child_view(ledger: Ledger, goal: Goal, language: Language) -> State:
    """The state of a task in mode `plan`, as of its last round of planning."""
    tasks = goals.tasks_of(ledger, goal)
    parent = ledger.get(goal.task)
    return State(
        language=language,
        updated=time.strftime("%Y-%m-%d %H:%M"),
        goals=[models.Goal(parent.title, parent.status == "done")] if parent else [],
        completed=[
            Completed(e.id, e.title, mark(e, language), e.output) for e in tasks if e.status
        ][-RECENT:],
        queue=[models.Queued(entry.id, entry.title) for entry in tasks if not entry.status],
    )
