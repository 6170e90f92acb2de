"""What git ignores in the user's checkout: dependencies, output, and work of the user's own."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from layered.checkout.tracking import own_files
from layered.git import submodules
from layered.git.repository import git_names
from layered.secrets import DEPENDENCIES

# What a build or a test run makes again. A stale copy could let broken work pass its checks.
_BUILT = re.compile(
    r"dist|_?build|target|coverage|htmlcov|\.coverage(\..*)?|\.eslintcache|\.nyc_output"
    r"|\.(next|nuxt|turbo|cache|parcel-cache|tox|nox|gradle|direnv|import_linter_cache)"
    r"|.*\.(o|class|py[co]|tsbuildinfo)|test-results|playwright-report|\.svelte-kit"
)
# Mostly the same, but these may also hold the only results of a long experiment.
_OTHER_OUTPUT = re.compile(r"out|logs?|te?mp|.*\.(log|obj)")
_VENDORED_BY = ("composer.json", "go.mod", "Gemfile", "Cargo.toml")
_PARTS_OF_A_VENV = ("bin", "etc", "include", "lib", "lib64", "share")
LARGEST = 200 * 1024 * 1024
_MOST_FILES = 20_000
_LISTING_LASTS_S = 30


def ignored_in(repository: Path, workspace: Path) -> list[str]:
    """What git ignores in the user's checkout, without caches and layered's own files."""
    options = "-z", "--ignored=matching", "-unormal", "--no-renames", "--ignore-submodules=all"
    rows = git_names(repository, "status", "--porcelain", *options)
    names = [row[3:].rstrip("/") for row in rows if row.startswith("!! ")]
    for path in submodules.listed(repository):
        if submodules.is_checked_out(repository / path):
            names += [f"{path}/{name}" for name in ignored_in(repository / path, workspace)]
    home = os.path.relpath(workspace, repository) + "/"

    def is_layereds(name: str) -> bool:
        if workspace != repository:
            return f"{name}/".startswith(home)
        is_folder = name in ("lanes", "kept", "discussions")
        return is_folder or own_files.is_layereds(name, workspace, is_the_project=False)

    return [n for n in names if not own_files.is_noise(repository, n) and not is_layereds(n)]


def recently_ignored(repository: Path, workspace: Path) -> dict[str, bool]:
    """The same as it was a moment ago, each with whether it may be copied."""
    return _listing(repository, workspace, time.monotonic() // _LISTING_LASTS_S)


@lru_cache(4)
def _listing(repository: Path, workspace: Path, period: float) -> dict[str, bool]:
    paths = {name: repository / name for name in ignored_in(repository, workspace)}
    return {n: holds_dependencies(p) or is_built(p) or is_small(p) for n, p in paths.items()}


def too_large(repository: Path, workspace: Path) -> list[str]:
    """The user's ignored work of which no copy is kept."""
    return [name for name, fits in recently_ignored(repository, workspace).items() if not fits]


def holds_dependencies(path: Path) -> bool:
    if path.name == "vendor":
        return any((path.parent / name).exists() for name in _VENDORED_BY)
    # Git lists the parts of a virtual environment that ignores itself, and not the whole.
    homes = [path, path.parent] if path.name in _PARTS_OF_A_VENV else [path]
    return path.name in DEPENDENCIES or any(os.path.exists(one / "pyvenv.cfg") for one in homes)


def is_output(path: Path) -> bool:
    return is_built(path) or bool(_OTHER_OUTPUT.fullmatch(path.name))


def is_built(path: Path) -> bool:
    return bool(_BUILT.fullmatch(path.name))


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError):
        facts = os.lstat(path)
        is_a_huge_log = path.endswith(".log") and facts.st_size > LARGEST // 4
        if stat.S_ISDIR(facts.st_mode):
            is_a_cache = os.path.basename(path) in own_files.CACHES or path.endswith("/tmp/cache")
            if not is_a_cache and not holds_dependencies(Path(path)):
                for name in os.listdir(path):
                    yield from _walk(f"{path}/{name}")
        elif (stat.S_ISREG(facts.st_mode) and not is_a_huge_log) or stat.S_ISLNK(facts.st_mode):
            yield path, facts


def files_in(path: Path) -> dict[str, os.stat_result] | None:
    """What is at or under a path, but for dependencies, caches and huge logs. None if too much."""
    found = dict(islice(_walk(str(path)), _MOST_FILES + 1))
    size = sum(facts.st_size for facts in found.values())
    return found if len(found) <= _MOST_FILES and size <= LARGEST else None


def is_small(path: Path) -> bool:
    return files_in(path) is not None
