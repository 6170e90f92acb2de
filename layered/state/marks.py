"""What must be said beside a task's ✅."""

from typing import Protocol

from layered.contracts.models import ProofState
from layered.contracts.wire import Assurance
from layered.state.entries import Entry


class Ended(Protocol):
    @property
    def assurance(self) -> Assurance | None: ...
    @property
    def proof(self) -> ProofState | None: ...
    @property
    def tests_changed(self) -> bool: ...
    @property
    def is_reviewed(self) -> bool: ...


def notes_on(task: Ended) -> list[str]:
    """Of "proven", "unproven", "unknown", "tests_changed" and "reviewed", those that apply."""
    if task.assurance not in ("checked", "reviewed"):
        return []
    notes = [task.proof, task.tests_changed and "tests_changed"]
    notes.append((task.is_reviewed or task.assurance == "reviewed") and "reviewed")
    return [note for note in notes if isinstance(note, str)]


def doubt(entry: Entry) -> int:
    """How much an ended task needs a look. A proven one with nothing to add has 0."""
    if entry.status != "done":
        return 5
    if entry.assurance == "claimed":
        return 4
    if entry.tests_changed:
        return 3
    if entry.proof in ("unproven", "unknown"):
        return 2
    return 0 if entry.assurance == "checked" else 1
