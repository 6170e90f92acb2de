"""What a ✅ rests on, and what must be said beside it."""

from typing import Any, Literal

from msgspec import Struct, structs

from layered.contracts.models import Language, ProofState, Result
from layered.contracts.phrases import phrase
from layered.contracts.wire import Assurance

Rung = Assurance | Literal["proven"]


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
    def rung(self) -> Rung | None:
        """What a ✅ rests on. A task that is not done has none."""
        if self.assurance != "checked":
            return self.assurance
        return "proven" if self.proof == "proven" else "checked"

    @property
    def is_worth_a_look(self) -> bool:
        """Whether a done task has something to say beyond its rung. Its concerns tell what."""
        has_claims = self.claims and self.rung != "claimed"
        has_notes = has_claims or self.remarks or self.problems or self.proof == "unknown"
        is_special = self.tests_changed or self.has_exception or self.is_tests_first
        return self.rung not in (None, "accepted") and bool(has_notes or is_special)

    def said(self, language: Language) -> list[str]:
        """The words beside a ✅, which are the same in every view."""
        if self.is_broken or not self.rung:
            return [phrase("note.broken", language)] * self.is_broken
        is_examined = self.rung == "proven" and self.requirements_tested
        counts = {"asked": self.requirements, "tested": self.requirements_tested}
        rung = phrase("note.examined" if is_examined else f"note.{self.rung}", language, **counts)
        return [rung, *[phrase("note.look", language)] * self.is_worth_a_look]

    @property
    def doubt(self) -> int:
        """How much an ended task needs a look. A proven one with nothing to add has 0."""
        if self.rung is None or self.is_broken:
            return 5
        if self.rung in ("claimed", "accepted") or self.has_exception:
            return 4
        if self.rung == "reviewed" or self.tests_changed or self.problems:
            return 3
        return 2 if self.is_worth_a_look else int(self.rung == "checked")
