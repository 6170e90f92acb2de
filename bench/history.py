"""What a long history and a long queue cost. One `run --watch` really does 10,000 tasks first.

Memory is the resident size of its largest process after 500 tasks and after 5,500.
"""

from bench import runners
from bench.harness import Figure, family, in_turns, ms, timed
from bench.overhead import TASKS, gap_s
from tests.support.project import Project, wait_for

HISTORY, QUEUE, BATCH = 10_000, 1000, 500


def work_through(project: Project) -> dict[int, int]:
    """The largest process's memory after each batch."""
    run, sizes = project.start("run", "--watch"), {}
    for done in range(BATCH, HISTORY + 1, BATCH):
        runners.queue(project, BATCH)
        wait_for(lambda: project.note("starts").count("\n") == BATCH, 600, every_s=0.5)
        wait_for(lambda: not project.json("list", "--json", "--state", "running"))
        (project.notes / "starts").unlink()
        sizes[done] = max(process.memory_info().rss for process in family(run.pid))
    run.terminate()
    project.finish(run, 130)
    return sizes


def gap_after_s(project: Project) -> float:
    runners.queue(project, TASKS)
    project("run")
    return runners.mean_gap_s(project, TASKS)


def gap_with_a_queue_s() -> float:
    with runners.arena() as project:
        project.configure(budget={"tasks": TASKS})
        runners.queue(project, QUEUE + TASKS)
        project("run", code=3)
        return runners.mean_gap_s(project, TASKS)


def measure() -> list[Figure]:
    with runners.arena() as old, runners.arena() as young:
        sizes = work_through(old)
        runners.layered(young, 10)
        status, young_status = in_turns(
            lambda: timed(lambda: old("status")), lambda: timed(lambda: young("status")), rounds=15
        )
        plain, after, queued = in_turns(
            lambda: gap_s(runners.layered), lambda: gap_after_s(old), gap_with_a_queue_s, rounds=5
        )
    early, late = sizes[BATCH] / 1e6, sizes[BATCH + 5000] / 1e6
    fresh, few = f"a new workspace, {ms(plain)}", f"10 tasks, {ms(young_status)}"
    return [
        Figure(f"Start to start, after {HISTORY:,} tasks", ms(after), fresh, after / plain, 1.25),
        Figure(f"Start to start, {QUEUE:,} queued", ms(queued), fresh, queued / plain, 1.25),
        Figure(f"`status`, {HISTORY:,} tasks", ms(status), few, status / young_status, 1.5),
        Figure(
            "Memory after 5,000 more tasks", f"{late:.1f} MB", f"{early:.1f} MB", late / early, 1.1
        ),
    ]
