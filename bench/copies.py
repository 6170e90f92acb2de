"""What it costs to keep the user's ignored files, and to look for edits to dependencies.

An agent of 5 s works in place, in a project with 500 MB of dependencies in 40,000 files and 50 MB
of ignored data in 500. It is held against the same project without either. The tasks have no
check, so no scratch tree is made.
"""

import os
from collections.abc import Iterator

from bench.harness import Figure, quick_agent, scratch, timed
from tests.support.project import Project

TASKS = 4


def _fill(project: Project, folder: str, files: int, size: int) -> None:
    for number in range(files):
        path = project.root / folder / str(number // 20) / f"{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(size))


def _tasks(project: Project) -> tuple[float, int]:
    """How long some tasks take, and the size of the copies after them."""
    for __ in range(TASKS):
        project.add()
    seconds = timed(lambda: project("run"))
    copies = project.home.glob(".local/state/layered/*/copies/*/*")
    return seconds / TASKS, sum(path.stat().st_size for path in copies)


def measure() -> Iterator[Figure]:
    with scratch() as bare, scratch() as full:
        for project in bare, full:
            project.write(".gitignore", "node_modules\ndata\n")
            quick_agent(project, "a", "sleep 5; echo x >> made; echo Status: done")
        _fill(full, "node_modules", 40_000, 12_500)
        _fill(full, "data", 500, 100_000)
        (without, __), (took, first), (__, later) = _tasks(bare), _tasks(full), _tasks(full)
    name = "A task of 5 s that keeps 50 MB of ignored files"
    yield Figure(name, f"{took:.2f} s", f"none, {without:.2f} s", took / without, 1.05)
    sizes = f"{later / 1e6:.0f} MB", f"after {TASKS}, {first / 1e6:.0f} MB"
    yield Figure(f"The copies after {2 * TASKS} tasks", *sizes, later / first, 1)
