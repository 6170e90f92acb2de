"""What must be said beside a task's ✅."""

from typing import Protocol

from layered.contracts.models import ProofState
from layered.contracts.wire import Assurance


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
