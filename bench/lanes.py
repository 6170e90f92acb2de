"""32 tasks of 2 s on 8 lanes, each in a worktree with one check. The whole command is timed."""

from statistics import median

from bench.harness import Figure, quick_agent, scratch, timed

TASKS, LANES, SECONDS = 32, 8, 2


def one_run() -> float:
    with scratch() as project:
        quick_agent(project, "a", f"sleep {SECONDS}; echo x > $LAYERED_TASK_ID; echo Status: done")
        plan = "".join(f"- [ ] Task {n}\n  - [ ] `$ true`\n" for n in range(TASKS))
        project("add", "--file", "-", input=plan)
        took = timed(lambda: project("run", "--jobs", LANES))
        assert project.git("ls-files").count("T-") == TASKS
    return took


def measure() -> list[Figure]:
    ours, ideal = median(one_run() for _ in range(3)), TASKS * SECONDS / LANES
    measured = f"{TASKS} tasks of {SECONDS} s on {LANES} lanes"
    return [Figure(measured, f"{ours:.1f} s", f"the ideal, {ideal:g} s", ours / ideal, 1.15)]
