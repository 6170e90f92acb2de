"""What a ✅ rests on, and what must be said beside it."""

from typing import Any

from msgspec import Struct, structs

from layered.contracts.models import ProofState, Result
from layered.contracts.wire import Assurance


class Grounds(Struct, frozen=True, kw_only=True, gc=False):
    """The journal and JSON hold these fields flat, beside a task's other ones."""

    assurance: Assurance | None = None
    proof: ProofState | None = None
    tests_changed: bool = False
    is_reviewed: bool = False

    @staticmethod
    def of_result(result: Result) -> "Grounds":
        verdicts = {row.verdict for row in result.verification}
        assurance: Assurance = "reviewed" if "reviewed" in verdicts else "claimed"
        if "checked" in verdicts:
            assurance = "checked"
        return Grounds(
            assurance=assurance if result.status == "done" else None,
            proof=result.options.proof,
            tests_changed=bool(result.options.tests_changed),
            is_reviewed="reviewed" in verdicts,
        )

    @staticmethod
    def within(flat: object) -> "Grounds":
        return Grounds(**{name: getattr(flat, name) for name in Grounds.__struct_fields__})

    def flat(self) -> dict[str, Any]:
        return structs.asdict(self)

    @property
    def notes(self) -> list[str]:
        """Of "proven", "unproven", "unknown", "tests_changed" and "reviewed", those that apply."""
        if self.assurance not in ("checked", "reviewed"):
            return []
        notes = [self.proof, self.tests_changed and "tests_changed"]
        notes.append((self.is_reviewed or self.assurance == "reviewed") and "reviewed")
        return [note for note in notes if isinstance(note, str)]

    @property
    def doubt(self) -> int:
        """How much an ended task needs a look. A proven one with nothing to add has 0."""
        if self.assurance is None:
            return 5
        if self.assurance == "claimed":
            return 4
        if self.tests_changed:
            return 3
        if self.proof in ("unproven", "unknown"):
            return 2
        return 0 if self.assurance == "checked" else 1
