"""Helps to see whether a check reads the tree that it runs in."""

import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePath

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version
from layered.checks.proof.evidence import Evidence
from layered.checks.proof.route import Route
from layered.contracts.phrases import phrase
from layered.environment import CommandRun
from layered.errors import SetupError
from layered.git import objects
from layered.git.repository import git, storable
from layered.messages import _, spoken_language


@dataclass(frozen=True, slots=True)
class Imported:
    module: str
    files: list[str]


def spoiled(version: Version, names: Collection[str]) -> Version:
    return Version(version.tree, version.ignored, spoiled=tuple(map(storable, names)))


def names_the_checkout(repository: Path, tree: str, route: Route) -> bool:
    """Whether a check names the checkout, or something that git tracks there, by its whole path."""
    mention = re.compile(rf"{re.escape(str(repository))}(?![\w.-])/?([^\s:]*)")
    paths = {path.strip("./") for word in route.words for path in mention.findall(word)}
    return any(
        not path
        or any(f"{name}/".startswith(f"{path}/") for name in objects.names_in(repository, tree))
        for path in paths
    )


def imported(
    top: Path, version: Version, is_test: Callable[[str], bool], run: CommandRun
) -> Imported | None:
    """A Python package of the project that a passing test imports. Python may find another copy."""
    if not run.outcomes or not run.outcomes.passes or run.outcomes.unloaded:
        return None
    names = [name for name in objects.names_in(top, version.tree) if name.endswith(".py")]
    packages = {PurePath(name).parent for name in names if name.endswith("/__init__.py")}
    modules: dict[str, list[str]] = {}
    for name in (name for name in names if not is_test(name)):
        root = PurePath(name).with_suffix("")
        while root.parent in packages:
            root = root.parent
        modules.setdefault(root.name, []).append(name)
    ran = {part for name in run.outcomes.named("passed") for part in name.split(".")}
    search = "grep", "-z", "-E", "^(from|import) ", version.tree, "--", "*.py"
    found = git(top, *search, ok=1).decode(errors="replace") if modules else ""
    for file, source, listed in re.findall(r"(?m)^\w+:(.*)\0(?:from (\w+)|import (.*))", found):
        has_run = is_test(file) and (not ran or PurePath(file).stem in ran)
        for module in [source, *re.findall(r"(?:^|, *)(\w+)", listed)] if has_run else []:
            if module in modules and module not in sys.stdlib_module_names:
                return Imported(module, modules[module])
    return None


def require_own_tree(tree: Checkout, evidence: Evidence) -> None:
    """Stop the run if a check in a worktree reads another tree: it would pass any work."""
    for command, one in evidence.checks.items():
        if one.other_tree and tree.place.is_worktree:
            doubt = one.other_tree
            why = phrase(f"unknown.{doubt.code}", spoken_language(), detail=doubt.detail)
            raise SetupError(
                _("`{command}` does not read the worktree: {why}", command=command, why=why),
                fix=_(
                    "use relative paths in the check, and install the project with "
                    "`pip install -e`; or work in place, on one lane"
                ),
            )
