"""32 tasks of 2 s on 8 lanes, each in a worktree with one check. The whole command is timed."""

from functools import partial
from pathlib import Path

from bench.harness import (
    GUARD,
    LAST_RELEASE,
    Figure,
    in_turns,
    quick_agent,
    releases,
    scratch,
    timed,
)

TASKS, LANES, SECONDS = 32, 8, 2


def one_run(source: Path) -> float:
    with scratch(source) as project:
        quick_agent(project, "a", f"sleep {SECONDS}; echo x > $LAYERED_TASK_ID; echo Status: done")
        plan = "".join(f"- [ ] Task {n}\n  - [ ] `$ true`\n" for n in range(TASKS))
        project("add", "--file", "-", input=plan)
        took = timed(lambda: project("run", "--jobs", LANES))
        assert project.git("ls-files").count("T-") == TASKS
    return took


def measure() -> list[Figure]:
    with releases() as sources:
        times = in_turns(*(partial(one_run, source) for source in sources), rounds=5)
    ours, last = (took - TASKS * SECONDS / LANES for took in times)
    measured = f"{TASKS} tasks of {SECONDS} s on {LANES} lanes: the time above the ideal"
    return [Figure(measured, f"{ours:.1f} s", f"{LAST_RELEASE}, {last:.1f} s", ours / last, GUARD)]
