"""Finds out whether a check reads the tree that it runs in, by spoiling files there."""

import re
import sys
from collections.abc import Collection
from pathlib import PurePath

from layered.checkout.tracking.work import Version
from layered.checks.proof import rules
from layered.checks.proof.evidence import Doubt
from layered.checks.proof.runs import Runs
from layered.environment import CommandRun
from layered.git import objects
from layered.git.repository import git, storable

_BUILDS = ("dist", "build", "_build", "out", "target")


def _spoiled(version: Version, names: Collection[str]) -> Version:
    return Version(version.tree, version.ignored, spoiled=tuple(map(storable, names)))


def names_the_checkout(runs: Runs) -> bool:
    """Whether a check names the checkout, or something that git tracks there, by its whole path."""
    repository, tree = runs.tree.repository, runs.versions.after.tree
    mention = re.compile(rf"{re.escape(str(repository))}(?![\w.-])/?([^\s:]*)")
    paths = {p.strip("./") for word in runs.versions.route.words for p in mention.findall(word)}
    return any(
        not path
        or any(f"{name}/".startswith(f"{path}/") for name in objects.names_in(repository, tree))
        for path in paths
    )


def blind_to(runs: Runs, after: CommandRun) -> list[str]:
    """The changed source files, if the check does not notice that they are spoiled."""
    if not (names := runs.versions.source_files):
        return []
    spoiled = runs.on(_spoiled(runs.versions.after, names))
    return [] if rules.regressions(after, spoiled) else list(map(storable, names))


def reads_an_old_build(runs: Runs, after: CommandRun) -> bool:
    """Whether a check passes on a build from before the task, and not on the changed source."""
    names, new, trees = runs.versions.source_files, runs.versions.after, runs.baseline.trials.trees
    if not names:
        return False
    # A scratch tree lacks the usual folders of a build, and has a copy of any other.
    built = trees.copies_named_like(names, runs.baseline.work.began_at)
    lacking = [] if runs.tree.place.is_worktree else trees.lacking()
    if not built and not any(PurePath(name).name in _BUILDS for name in lacking):
        return False
    is_blind = not rules.regressions(after, runs.on(runs.with_outputs(_spoiled(new, names))))
    return is_blind and bool(rules.regressions(after, runs.on(_spoiled(new, built))))


def other_copy(runs: Runs, after: CommandRun) -> Doubt | None:
    """Whether tests import the project's Python code, and go as well when all that is spoiled."""
    if not (modules := _imported(runs, after)):
        return None
    files = [name for names in modules.values() for name in names]
    spoiled = runs.on(_spoiled(runs.versions.after, files))
    return Doubt("other_copy", min(modules)) if rules.agree(after, spoiled) else None


def _imported(runs: Runs, run: CommandRun) -> dict[str, list[str]]:
    """The project's packages that the run's tests import, each with its files."""
    if not run.outcomes or not run.outcomes.passes or run.outcomes.unloaded:
        return {}
    top, tree, is_test = runs.tree.top, runs.versions.after.tree, runs.maker.is_test
    names = [name for name in objects.names_in(top, tree) if name.endswith(".py")]
    packages = {PurePath(name).parent for name in names if name.endswith("/__init__.py")}
    modules: dict[str, list[str]] = {}
    for name in (name for name in names if not is_test(name)):
        root = PurePath(name).with_suffix("")
        while root.parent in packages:
            root = root.parent
        modules.setdefault(root.name, []).append(name)
    # A runner that names no passing test has run the files that its command names, or else all.
    told = run.outcomes.named("passed") or runs.versions.route.words
    parts = {part for name in told for part in re.split(r"[./]", name)}
    tests = [name for name in names if is_test(name)]
    ran = [name for name in tests if PurePath(name).stem in parts]
    ran = ran or [name for name in tests if parts.intersection(PurePath(name).parts)] or tests
    search = "grep", "-z", "-E", "^(from|import) ", tree, "--", "*.py"
    found = git(top, *search, ok=1).decode(errors="replace") if modules else ""
    return {
        module: modules[module]
        for file, source, listed in re.findall(r"(?m)^\w+:(.*)\0(?:from (\w+)|import (.*))", found)
        if file in ran
        for module in [source, *re.findall(r"(?:^|, *)(\w+)", listed)]
        if module in modules and module not in sys.stdlib_module_names
    }
