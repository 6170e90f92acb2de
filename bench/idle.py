"""`run --watch --jobs 4` with nothing to do for 30 s, after each lane has done a task."""

import time
from pathlib import Path

from bench import runners
from bench.harness import Figure, family, quick_agent, scratch

SECONDS = 30


def cpu_s(pid: int) -> float:
    """From the scheduler's own count: `times` is only good to 10 ms."""
    threads = (
        path for member in family(pid) for path in Path(f"/proc/{member.pid}/task").iterdir()
    )
    return sum(int((path / "schedstat").read_text().split()[0]) for path in threads) / 1e9


def measure() -> list[Figure]:
    with scratch() as project:
        quick_agent(project, "a", "sleep 1; echo x > $LAYERED_TASK_ID; echo Status: done")
        runners.queue(project, 8)
        run = project.start("run", "--watch", "--jobs", 4)
        project.wait_until_settled(8)
        time.sleep(5)
        before = cpu_s(run.pid)
        time.sleep(SECONDS)
        percent = (cpu_s(run.pid) - before) / SECONDS * 100
        size = max(member.memory_info().rss for member in family(run.pid)) / 1e6
    return [
        Figure("Idle, with 4 executors", f"{percent:.2f}% of a core", "0.5%", percent / 0.5, 1),
        Figure("Its largest process", f"{size:.0f} MB", "50 MB", size / 50, 1),
    ]
