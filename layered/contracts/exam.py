"""An exam: what the examiner asked of some work, and how the work fared."""

from typing import Literal

from msgspec import Struct

SEALED = "sealed/exam.json"  # The name of the artifact that must not reach the worker.
Standing = Literal["passed", "failed", "met", "unmet", "untested"]
# Why a row does not count. Each names a phrase.
RowFault = Literal[
    "", "not_quoted", "no_finding", "no_such_test", "not_loaded", "fails_before", "withdrawn"
]


class Requirement(Struct, omit_defaults=True):
    """One row. It has tests, or else the examiner's own finding in `met` and `seen`."""

    quote: str | None  # None: the row guards old behaviour.
    tests: list[str] = []
    met: bool | None = None
    seen: str = ""
    fault: RowFault = ""
    failing: list[str] = []
    withdrawn: list[str] = []

    @property
    def standing(self) -> Standing:
        if self.fault:
            return "untested"
        if self.tests:
            return "failed" if self.failing else "passed"
        return "met" if self.met else "unmet"

    @property
    def tests_in_force(self) -> list[str]:
        return [] if self.fault else [name for name in self.tests if name not in self.withdrawn]


class Flaw(Struct, frozen=True):
    """An objection of the examiner's that no test shows."""

    text: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.text}" if self.file else self.text


class Exam(Struct, omit_defaults=True):
    basis: str = ""  # A digest of what was asked. Other words need another exam.
    examiner: str = ""
    files: dict[str, str] = {}  # The examiner's test files, by their path from the top.
    requirements: list[Requirement] = []
    objections: list[Flaw] = []
    was_returned: bool = False  # Its rows that did not count have gone back.
    is_vetted: bool = False  # It is settled which rows count.
    disputes: list[str] = []  # Those of the worker's that the examiner has answered.
    rulings: dict[str, bool] = {}  # Whether each exception that was asked for is granted.
    seen_work: str = ""  # What the examiner last looked at,
    seen_report: str = ""  # and the worker's words then.
    tested_tree: str = ""
    output: str = ""  # Of the last run in which a test failed.
    problem: str = ""  # Why the examiner gave no usable answer.
    log: str = ""

    def rows(self, *standings: Standing) -> list[Requirement]:
        return [row for row in self.requirements if row.standing in standings]

    @property
    def has_failed(self) -> bool:
        return bool(self.objections or self.rows("failed", "unmet"))

    @property
    def asked(self) -> int:
        """How many requirements there are, or 0 if all of them were judged in prose."""
        quoted = [row for row in self.requirements if row.quote]
        return len(quoted) if any(row.tests or row.fault for row in quoted) else 0

    @property
    def tested(self) -> int:
        """How many requirements have tests that ran and passed."""
        return sum(bool(row.quote) for row in self.rows("passed"))
