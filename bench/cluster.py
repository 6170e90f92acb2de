"""A cluster on loopback: a real Temporal server, a bare remote, and workers with their own clones.

Throughput is counted from the first task's handing out to the last one's landing.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from bench.harness import Figure, ms, scratch
from bench.runners import queue
from tests.support.cluster import Cluster, Temporal
from tests.support.project import Project, wait_for

SECONDS, EACH = 5, 8  # Tasks for each worker.
TASKS, LANES, SLEEP_S = 1000, 100, 20


@contextmanager
def worked(tasks: int, lanes: int, workers: int, slots: int, seconds: int) -> Iterator[Project]:
    script = f"sleep {seconds}; echo $$ >> $LAYERED_TASK_ID; echo Status: done"
    with (
        scratch() as project,
        closing(Temporal(project.root.parent)) as temporal,
        closing(Cluster(project, temporal)) as cluster,
    ):
        for number in range(workers):
            cluster.worker(f"worker-{number}", script, "--slots", slots)
        count = "workflow", "count", "--namespace", cluster.namespace
        wait_for(lambda: f"Total: {workers}" in temporal(*count).stdout, 90, 1)
        queue(project, tasks)
        assert cluster.run("--jobs", lanes).wait() == 0, project.note("background")[-3000:]
        yield project


def moments(project: Project, kind: str) -> list[float]:
    return [datetime.fromisoformat(line["ts"]).timestamp() for line in project.journal(kind)]


def took_s(project: Project) -> float:
    return moments(project, "settled")[-1] - moments(project, "dispatched")[0]


def landing_s(project: Project) -> float:
    """The mean time that the merge queue was busy with a task, its wait left out."""
    verdicts, settled = project.journal("verdict"), project.journal("settled")
    ready = dict(zip((v["task"] for v in verdicts), moments(project, "verdict"), strict=True))
    ends = moments(project, "settled")
    starts = (max(ready[s["task"]], free) for s, free in zip(settled, [0, *ends], strict=False))
    return (sum(ends) - sum(starts)) / len(ends)


def measure() -> list[Figure]:
    rates = {}
    for workers in 1, 4:
        with worked(EACH * workers, 2 * workers, workers, 1, SECONDS) as project:
            rates[workers], landing = EACH * workers * 60 / took_s(project), landing_s(project)
    with worked(TASKS, LANES, 4, LANES // 4, SLEEP_S) as project:
        files = project.git("ls-files", "T-*").split()
        once = sum((project.root / name).read_text().count("\n") == 1 for name in files)
        seconds, calls = took_s(project), len(project.journal("called"))
    four, one = (f"{rates[workers]:.1f} a minute" for workers in (4, 1))
    many = f"{once:,} landed once, with {calls:,} calls, in {seconds:.0f} s"
    return [
        Figure(
            f"Tasks of {SECONDS} s, 4 workers",
            four,
            f"1 worker, {one}",
            rates[4] / rates[1],
            3.4,
            True,
        ),
        Figure(
            "Merge queue, for one task",
            ms(landing),
            f"its agent, {SECONDS} s",
            landing / SECONDS,
            None,
        ),
        Figure(
            f"{TASKS:,} tasks of {SLEEP_S} s, {LANES} lanes", many, "all", once / TASKS, 1, True
        ),
    ]
