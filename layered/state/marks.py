"""What a ✅ rests on, and what must be said beside it."""

from typing import Any

from msgspec import Struct, structs

from layered.contracts.models import Language, ProofState, Result
from layered.contracts.phrases import phrase
from layered.contracts.wire import Assurance


class Grounds(Struct, frozen=True, kw_only=True, gc=False):
    """The journal and JSON hold these fields flat, beside a task's other ones."""

    assurance: Assurance | None = None
    proof: ProofState | None = None
    tests_changed: bool = False
    is_reviewed: bool = False
    requirements: int = 0
    requirements_tested: int = 0
    claims: int = 0  # How many things were asked that nobody judged.
    remarks: int = 0
    problems: int = 0  # High ones, which its worker has reported.
    is_broken: bool = False  # Its own checks fail since an undo.
    has_exception: bool = False
    is_tests_first: bool = False

    @staticmethod
    def of_result(result: Result) -> "Grounds":
        from layered.contracts.account import high_problems

        verdicts = {row.verdict for row in result.verification}
        assurance: Assurance = "reviewed" if "reviewed" in verdicts else "claimed"
        if "checked" in verdicts:
            assurance = "checked"
        return Grounds(
            assurance=assurance if result.status == "done" else None,
            proof=result.options.proof,
            tests_changed=bool(result.options.tests_changed),
            is_reviewed="reviewed" in verdicts,
            requirements=result.options.requirements or 0,
            requirements_tested=result.options.requirements_tested or 0,
            claims=len(result.options.claimed),
            remarks=len(result.options.remarks),
            problems=len(high_problems(result)) if result.status == "done" else 0,
            has_exception=bool(result.options.exception),
            is_tests_first=bool(result.options.owed),
        )

    @staticmethod
    def within(flat: object) -> "Grounds":
        return Grounds(**{name: getattr(flat, name) for name in Grounds.__struct_fields__})

    def flat(self) -> dict[str, Any]:
        return structs.asdict(self)

    @property
    def notes(self) -> list[str]:
        """The codes of what is said beside a ✅, in the order in which it is said."""
        if self.assurance not in ("checked", "reviewed"):
            return []
        applies = {
            "broken": self.is_broken,
            "examined": self.requirements,
            "exception": self.has_exception,
            "tests_first": self.is_tests_first,
            self.proof or "": self.proof,
            "tests_changed": self.tests_changed,
            "reviewed": self.is_reviewed or self.assurance == "reviewed",
            "claims": self.claims,
            "remarks": self.remarks,
            "problems": self.problems,
        }
        return [note for note, holds in applies.items() if holds]

    def said(self, language: Language) -> dict[str, str]:
        """Each note in words."""
        counts = {"asked": self.requirements, "tested": self.requirements_tested}
        counts |= {"claims": self.claims, "remarks": self.remarks, "problems": self.problems}
        return {note: phrase(f"note.{note}", language, **counts) for note in self.notes}

    @property
    def doubt(self) -> int:
        """How much an ended task needs a look. A proven one with nothing to add has 0."""
        if self.assurance is None or self.is_broken:
            return 5
        if self.assurance == "claimed" or self.has_exception:
            return 4
        if self.tests_changed or self.problems:
            return 3
        if self.proof in ("unproven", "unknown") or self.claims or self.remarks:
            return 2
        return 0 if self.assurance == "checked" else 1
