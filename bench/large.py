"""What a task costs in a used lane of a repository with 100,000 files.

Each task follows the one before, so the time from one agent's start to the next holds the reset of
the tree, the snapshots, the commit, one check and the landing. The first three tasks are left out.
"""

from itertools import pairwise
from statistics import median

from bench.harness import Figure, ms, quick_agent, scratch, timed

FILES, TASKS = 100_000, 12


def measure() -> list[Figure]:
    with scratch() as project:
        for folder in range(FILES // 100):
            path = project.root / "src" / str(folder // 30) / str(folder)
            path.mkdir(parents=True)
            for number in range(100):
                (path / f"{number}.txt").write_text(f"{folder} {number}\n")
        project.git("-c", "gc.auto=0", "add", "src")
        project.git("-c", "gc.auto=0", "commit", "-qm", "files")
        project.git("gc", "-q")
        script = "date +%s.%N >> $NOTES/starts; echo x > $LAYERED_TASK_ID; echo Status: done"
        quick_agent(project, "a", script)
        after: list[str] = []
        for number in range(TASKS):
            after = ["--after", project.add(f"Task {number}", "--check", "true", *after)]
        project("run", "--jobs", 2)
        starts = [float(line) for line in project.note("starts").split()]
        ours = median(later - earlier for earlier, later in pairwise(starts[3:]))
        status = median(timed(lambda: project.git("status")) for _ in range(9))
    measured = f"A task in a used lane, {FILES:,} files"
    return [Figure(measured, ms(ours), f"`git status`, {ms(status)}", ours / status, 5)]
