"""What a night takes of the disk, and how many gits it starts.

Disk is the blocks of all worktrees, each file counted once, after 8 tasks on 4 lanes with proof.
The dependencies are 2,000 files of 16 KB. A script in git's place counts its starts; the figure
for a task is the difference between runs of 8 and of 24 tasks.
"""

import shutil
from pathlib import Path

from bench.harness import Figure, quick_agent, scratch
from tests.support.project import Project

WORKS = "sleep 0.5; echo x > $LAYERED_TASK_ID; echo Status: done"


def _add(project: Project, count: int, check: str) -> None:
    plan = "".join(f"- [ ] Task {n}\n  - [ ] `$ {check}`\n" for n in range(count))
    project("add", "--file", "-", input=plan)


def _size(folder: Path) -> int:
    facts = (path.lstat() for path in folder.rglob("*"))
    return sum({fact.st_ino: fact.st_blocks * 512 for fact in facts}.values())


def disk() -> list[Figure]:
    with scratch(attempts=1) as project:
        project.write(".gitignore", "node_modules\n")
        project.commit()
        for number in range(2000):
            project.write(f"node_modules/{number // 100}/{number}.js", "x" * 16_384)
        quick_agent(project, "a", WORKS)
        own, figures = _size(project.root / "node_modules"), []
        for what, check in ("8 tasks", "test -f $LAYERED_TASK_ID"), ("8 more that fail", "false"):
            _add(project, 8, check)
            project("run", "--jobs", 4, code=None)
            used = _size(project.home / "layered-worktrees")
            sizes = f"{used >> 20} MB", f"the dependencies, {own >> 20} MB"
            figures.append(
                Figure(f"Disk after {what}, on 4 lanes", *sizes, round(used / own, 1), 5)
            )
    return figures


def _gits_of_a_run(project: Project, *options: object) -> int:
    shim = project.bin / "git"
    shim.unlink()
    shim.write_text(f'#!/bin/sh\necho >> {project.notes}/git\nexec {shutil.which("git")} "$@"\n')
    shim.chmod(0o755)
    before = len(project.note("git"))
    project("run", *options)
    return len(project.note("git")) - before


def _gits_for(tasks: int) -> int:
    with scratch() as project:
        quick_agent(project, "a", WORKS)
        _add(project, tasks, "true")
        return _gits_of_a_run(project, "--jobs", 4)


def _gits_for_two_large_changes() -> list[int]:
    with scratch() as project:
        for number in range(5000):
            project.write(f"data/{number}.txt", f"{number}\n")
        project.commit()
        script = 'for f in data/*; do echo "$LAYERED_TASK_ID $f" > $f; done; echo Status: done'
        quick_agent(project, "a", script)
        counts = []
        for __ in range(2):
            _add(project, 1, "true")
            counts.append(_gits_of_a_run(project))
    return counts


def measure() -> list[Figure]:
    each = (_gits_for(24) - _gits_for(8)) / 16
    first, second = _gits_for_two_large_changes()
    return [
        *disk(),
        Figure("Git processes for each landed task", f"{each:.1f}", "22", each / 22, 1),
        Figure("The same for a second change of 5,000 files", str(second), "28", second / 28, 1),
        Figure("The same", str(second), f"the first, {first}", second / first, None),
    ]
