"""One check's runs on the versions of a change. Each is made when it is first needed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import msgspec

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checks.commands import Check
from layered.checks.proof import rules
from layered.checks.proof.starts import start_for
from layered.checks.proof.trials import Trials
from layered.checks.proof.versions import VersionMaker
from layered.checks.runners.table import is_case_file
from layered.environment import CommandRun
from layered.git.repository import git_names

_MOST_FILES_ALONE = 5


@dataclass(frozen=True, slots=True)
class Baseline:
    """What a tree is held against. `work.result` is that tree."""

    work: Work
    trials: Trials
    guards_tests: bool = False  # Look for weakened tests. Excuses are always looked for.
    is_like_scratch: bool = False  # The tree was made as a scratch tree is, and has nothing more.
    may_change_tests: bool = False
    writes_tests_first: bool = False
    owed: Collection[str] = ()  # Tests that were written first. They may be red.
    named: Collection[str] = ()  # The words of the task.
    inherited: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # Left weakened.


class Runs:
    """The check is the last of `steps`. Those before it may build what it needs."""

    def __init__(
        self, tree: Checkout, steps: Sequence[Check], baseline: Baseline, *, is_own: bool
    ) -> None:
        self.tree = tree
        self.baseline = baseline
        self.check = check = steps[-1]
        self.is_own = is_own
        self.maker = VersionMaker(tree, baseline.work, check.environment.settings)
        inherited = baseline.inherited if is_own else {}
        self.versions = self.maker.for_command(check.command, baseline.named, inherited)
        self._builds = [s for s in steps[:-1] if not self.maker.route_of(s.command).starts]

    def start(self, version: Version, purpose: str = "", command: str = "") -> Future[CommandRun]:
        steps = [*self._builds, replace(self.check, command=command or self.check.command)]
        return self.baseline.trials.start(version, steps, self.baseline.work.head, purpose)

    def on(self, version: Version, purpose: str = "", command: str = "") -> CommandRun:
        return self.start(version, purpose, command).result()

    def confirmed(
        self, version: Version, is_good: Callable[[CommandRun], bool], purpose: str = ""
    ) -> CommandRun:
        """Run the check, and once more if that goes badly: it may have tripped over another."""
        run = self.on(version, purpose)
        return run if is_good(run) else self.on(version, "alone")

    @property
    def green_before(self) -> CommandRun | None:
        return self.baseline.trials.remembered(self.versions.before, self.check)

    def with_outputs(self, version: Version) -> Version:
        """The version with the build output that the user's checkout had before the task."""
        if self.tree.place.is_worktree or not self.baseline.trials.trees.lacking():
            return version
        return msgspec.structs.replace(version, outputs_until=self.baseline.work.began_at)

    def control(self, after: CommandRun) -> CommandRun:
        """The new code in a scratch tree, which may differ from the real one."""
        if self.baseline.is_like_scratch:
            return after
        return self.confirmed(self.versions.after, lambda run: not rules.regressions(after, run))

    def only(self, names: Collection[str]) -> str:
        """The command that runs only these test files, or "" if the whole check must run."""
        if not names or len(names) > _MOST_FILES_ALONE or not self.stand_alone(names):
            return ""
        folder = self.maker.folder
        starts = {name: start_for(name, self.versions.route.starts) for name in names}
        commands = [f"({start.command(name, folder)})" for name, start in starts.items() if start]
        if len(commands) < len(names):
            return ""
        return "; ".join(["s=0", *(f"{c} || s=$?" for c in dict.fromkeys(commands)), "exit $s"])

    def stand_alone(self, names: Collection[str]) -> bool:
        """Whether these files only hold tests, and no other test file uses one of them."""
        if not all(map(is_case_file, names)):
            return False
        words = [word for name in names for word in ("-e", PurePath(name).stem)]
        search = "grep", "-z", "-l", "-w", "-F", *words, self.versions.after.tree
        found = git_names(self.tree.top, *search, ok=1) if names else []
        users = (row.partition(":")[2] for row in found)
        return not any(self.maker.is_test(user) and user not in names for user in users)
