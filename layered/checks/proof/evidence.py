"""What the gate saw of some checks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from layered.contracts.models import ProofState
from layered.environment import CommandRun


@dataclass(frozen=True, slots=True)
class Doubt:
    """Why a check shows less than it seems to. `code` names a phrase."""

    code: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Location:
    """Where a function is."""

    file: str
    line: int
    name: str


@dataclass(slots=True)
class Reach:
    """Whether a test notices when a function that the task wrote fails."""

    noticed: list[Location] = field(default_factory=list)
    unnoticed: list[Location] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Files in a language that has no grammar.

    @property
    def is_missed(self) -> bool:
        return bool(self.unnoticed) and not self.noticed


@dataclass(slots=True)
class Compared:
    """For one check. Where it has no tests of its own, the command is the test's name."""

    after: CommandRun
    went_green: list[str] = field(default_factory=list)
    weakened: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    how_changed: dict[str, str] = field(default_factory=dict)  # Where the runner shows that.
    flaky: list[str] = field(default_factory=list)
    were_red: list[str] = field(
        default_factory=list
    )  # Those of `weakened` that did not pass before.
    owed: list[str] = field(default_factory=list)  # New tests that fail, as they are meant to.
    unknown: Doubt | None = None  # Why the versions could not be compared.
    blind_to: list[str] = field(default_factory=list)  # It passes with these files spoiled.
    other_tree: Doubt | None = None  # Why it reads another tree than the one that it runs in.
    test_diff: str = ""  # For what was weakened,
    weakened_files: dict[str, tuple[str, str]] = field(default_factory=dict)  # and its files.


def _joined(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


@dataclass(slots=True)
class Evidence:
    checks: dict[str, Compared] = field(default_factory=dict)
    reach: Reach = field(default_factory=Reach)

    def add(self, found: Compared) -> None:
        """Where several tasks ran one command, a failure is what counts."""
        earlier = self.checks.get(found.after.command)
        if not earlier or earlier.after.passed:
            self.checks[found.after.command] = found

    @property
    def runs(self) -> dict[str, CommandRun]:
        return {command: one.after for command, one in self.checks.items()}

    @property
    def failures(self) -> list[CommandRun]:
        return [run for run in self.runs.values() if not run.passed]

    @property
    def weakened(self) -> list[str]:
        return _joined(one.weakened for one in self.checks.values())

    @property
    def were_red(self) -> list[str]:
        return _joined(one.were_red for one in self.checks.values())

    @property
    def owed(self) -> list[str]:
        return _joined(one.owed for one in self.checks.values())

    def allow_changes(self) -> None:
        """Count the weakened tests as changed on purpose."""
        for one in self.checks.values():
            one.changed += one.weakened
            one.weakened, one.weakened_files = [], {}

    @property
    def weakened_files(self) -> dict[str, tuple[str, str]]:
        return {n: pair for one in self.checks.values() for n, pair in one.weakened_files.items()}

    @property
    def test_diff(self) -> str:
        return next((one.test_diff for one in self.checks.values() if one.weakened), "")

    @property
    def changed(self) -> list[str]:
        return _joined(one.changed for one in self.checks.values())

    @property
    def changed_by_kind(self) -> dict[str, list[str]]:
        """The changed tests under `rewritten`, `skipped`, `removed` or only `changed`."""
        how = {name: kind for one in self.checks.values() for name, kind in one.how_changed.items()}
        found: dict[str, list[str]] = {}
        for name in self.changed:
            found.setdefault(how.get(name, "changed"), []).append(name)
        return found

    @property
    def flaky(self) -> list[str]:
        return _joined([*one.flaky, *one.after.flaky] for one in self.checks.values())

    @property
    def doubt(self) -> Doubt | None:
        doubts = (one.other_tree or one.unknown for one in self.checks.values())
        return next(filter(None, doubts), None)

    @property
    def state(self) -> ProofState:
        if any(one.went_green for one in self.checks.values()):
            return "unproven" if self.reach.is_missed else "proven"
        return "unknown" if self.doubt else "unproven"
