"""16 tasks, each with a check of its own that takes 2 s, on 8 lanes and on one."""

from functools import partial

from bench.harness import Figure, in_turns, quick_agent, scratch, timed

TASKS, LANES, SECONDS = 16, 8, 2


def one_run(lanes: int) -> float:
    with scratch() as project:
        quick_agent(project, "a", "echo x > $LAYERED_TASK_ID; echo Status: done")
        plan = "".join(
            f"- [ ] Task {n}\n  - [ ] `$ sleep {SECONDS}; : {n}`\n" for n in range(TASKS)
        )
        project("add", "--file", "-", input=plan)
        took = timed(lambda: project("run", "--jobs", lanes))
        assert len(list(project.root.glob("T-*"))) == TASKS
    return took


def measure() -> list[Figure]:
    many, one = in_turns(partial(one_run, LANES), partial(one_run, 1), rounds=3)
    measured = f"{TASKS} tasks with a {SECONDS} s check each, {LANES} lanes"
    return [Figure(measured, f"{many:.1f} s", f"one lane, {one:.1f} s", many / one, 0.4)]
