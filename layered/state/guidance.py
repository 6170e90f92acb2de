"""What the guardian's steering does to the ledger: notes, undo, pauses, caps and branches."""

from typing import TYPE_CHECKING

from msgspec import structs

from layered.contracts.wire import Note
from layered.state import lines
from layered.state.entries import Aim, Entry
from layered.state.marks import Grounds

if TYPE_CHECKING:
    from layered.state.ledger import Ledger

_MOST_TOLD = 8


def apply_to_run(ledger: "Ledger", line: lines.AnyLine) -> None:
    match line:
        case lines.Told(task=""):
            ledger.planner_notes.append(Note(line.seq, line.text))
        case lines.Heard(task=""):
            read = [note.text for note in ledger.planner_notes if note.number <= line.note]
            ledger.planner_notes = ledger.planner_notes[len(read) :]
            if goal := ledger.goals.get(""):
                goal.told = [*goal.told, *read][-_MOST_TOLD:]
        case lines.GoalSet(task=""):
            _end_aim(ledger, line)
            ledger.aims.append(Aim(line.goal, line.seq))
        case lines.Achieved(task=""):
            _end_aim(ledger, line)
        case lines.Paused():
            ledger.halt = line
        case lines.Resumed():
            ledger.halt = None
        case lines.Capped():
            ledger.spent.caps = ledger.spent.caps | line.caps
        case lines.Gathering():
            ledger.gathering = line
            if line.branch:
                ledger.gathered[line.branch] = ledger.gathered.pop(line.branch, "") or line.base
        case lines.Broken() if line.checks:
            ledger.broken[line.task] = line.checks
        case lines.Broken() | lines.Undone() | lines.Retried():
            ledger.broken.pop(line.task, None)
        case lines.Proposed():
            ledger.pull_requests[line.branch] = line.url


def _end_aim(ledger: "Ledger", line: lines.AnyLine) -> None:
    if ledger.aims and not ledger.aims[-1].end_seq:
        ledger.aims[-1].end_seq = line.seq


def apply_to_task(ledger: "Ledger", line: lines.AnyLine, entry: Entry) -> None:
    match line:
        case lines.Told():
            entry.notes += (Note(line.seq, line.text, line.sends_back),)
        case lines.Heard():
            entry.heard = max(entry.heard, line.note)
        case lines.Kept():
            entry.is_kept = True
        case lines.Broken():
            entry.grounds = structs.replace(entry.grounds, is_broken=bool(line.checks))
            entry.is_kept = entry.is_kept and not line.checks
        case lines.Undone() if entry.status:
            _undo(ledger, line, entry)


def _undo(ledger: "Ledger", line: lines.Undone, entry: Entry) -> None:
    was_done = entry.status == "done"
    entry.status = "undone"
    entry.grounds = Grounds()
    entry.reason = "change_not_found" if line.was_absent else ""
    entry.noted_output = ""
    entry.output = line.reason
    goal = ledger.goals.get(entry.parent)
    if not goal or entry.added_seq < goal.seq:
        return
    if not goal.achieved:
        goal.replan_seq = line.seq
    elif was_done and ledger.aims[-1].covers(entry):
        # The goal is no longer met. It is pursued again only if the guardian sets it again.
        goal.achieved = False
        goal.stopped = True
