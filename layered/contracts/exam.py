"""An exam: the paper that an examiner sets and a task keeps, and the marks of one run of it."""

from typing import Literal

from msgspec import Struct

SEALED = "sealed/exam.json"  # The name of the artifact that must not reach the worker.
TestResult = Literal["passed", "failed", "flaky", "cannot_start", "passes_before", "fails_before"]


class Test(Struct, frozen=True):
    """A shell command. Its exit status is its result."""

    name: str
    run: str


class File(Struct, frozen=True, omit_defaults=True):
    """A test file that the examiner added or edited."""

    data: bytes
    is_executable: bool = False
    replaces: str = ""  # Git's entry for the file that was edited.

    @property
    def text(self) -> str:
        return "" if b"\0" in self.data else self.data.decode(errors="replace")


class Row(Struct, frozen=True, omit_defaults=True):
    """One requirement. It has tests, or else the examiner's own reading in `met` and `seen`."""

    quote: str | None  # None: the row guards old behaviour that the task does not mention.
    tests: tuple[Test, ...] = ()
    sheet: str = ""  # Which of the paper's sets of files its tests run with.
    true_before: str = ""  # Where the old code did this already.
    met: bool | None = None
    seen: str = ""

    @property
    def is_old(self) -> bool:
        return self.quote is None or bool(self.true_before)

    def key_of(self, test: Test) -> str:
        """Identify a test. With other files, or another command, it is another test."""
        return f"{self.sheet} {test.name} {test.run}"


class Flaw(Struct, frozen=True):
    """An objection of the examiner's that no test shows."""

    text: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.text}" if self.file else self.text


class Mark(Struct, frozen=True, omit_defaults=True):
    result: TestResult
    output: str = ""  # Of the run that decided, unless the test passed.


class Marks(Struct, frozen=True, omit_defaults=True):
    tree: str = ""
    by_test: dict[str, Mark] = {}


class Paper(Struct, frozen=True, omit_defaults=True):
    basis: str = ""  # A digest of what was asked. Other words need other rows.
    examiners: tuple[str, ...] = ()  # Those who have answered, the latest last.
    rows: tuple[Row, ...] = ()
    sheets: dict[str, dict[str, File]] = {}  # The files of each reply, by path. The latest is last.
    objections: tuple[Flaw, ...] = ()
    changes_behaviour: bool = True
    withdrawn: frozenset[str] = frozenset()  # Keys of tests.
    disputes: tuple[str, ...] = ()  # Those of the worker's that the examiner has answered.
    rulings: dict[str, bool] = {}  # Whether each exception that was asked for is granted.
    seen_work: str = ""  # What the examiner last looked at,
    seen_report: str = ""  # and the worker's words then.
    round: int = 0  # The attempts before the last `retry`. The next two count from there.
    returns: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Who was asked to mend which rows.
    lost: dict[int, frozenset[str]] = {}  # The attempts that only tests failed, with their keys.
    marks: Marks = Marks()  # Of the last run.
    log: str = ""

    @property
    def examiner(self) -> str:
        return self.examiners[-1] if self.examiners else ""

    @property
    def files(self) -> dict[str, File]:
        """The test files as the examiner last left them."""
        return next(reversed(self.sheets.values()), {})

    def in_force(self, row: Row) -> list[Test]:
        return [test for test in row.tests if row.key_of(test) not in self.withdrawn]

    def attempts_given_back(self, attempts_before: int) -> int:
        """Count the attempts since the last `retry` that only withdrawn tests have cost."""
        lost = (keys for attempt, keys in self.lost.items() if attempt > attempts_before)
        return sum(keys <= self.withdrawn for keys in lost)
