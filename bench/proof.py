"""What the comparison costs: a task with a 4 s agent and a 2 s check, with proof on and off.

The check sleeps, so the runs beside it do not compete for a core. It is red before the task, which
is the slower case. The whole of `layered run` is timed in a new workspace; median of three runs.
"""

from functools import partial

from bench.harness import Figure, in_turns, quick_agent, scratch, timed

CHANGES = {
    "A task that changes no test": ("echo right > answer", "right", 1.1),
    "A task that changes a test": (
        "echo right > answer; echo 'grep -q right answer' >> tests/check.sh",
        ".",
        1.5,
    ),
}


def one_run(change: str, expected: str, proof: str) -> float:
    with scratch(checks={"proof": proof}) as project:
        project.write("answer", "wrong\n")
        project.write("tests/check.sh", f"set -e\nsleep 2\ngrep -q {expected} answer\n")
        project.commit()
        quick_agent(project, "a", f"sleep 4; {change}; echo Status: done")
        task = project.add("Answer", "--check", "sh tests/check.sh")
        took = timed(lambda: project("run"))
        assert project.result(task)["options"].get("proof") == ("proven" if proof == "on" else None)
    return took


def measure() -> list[Figure]:
    figures = []
    for what, (change, expected, target) in CHANGES.items():
        each = (partial(one_run, change, expected, proof) for proof in ("on", "off"))
        on, off = in_turns(*each, rounds=3)
        figures.append(Figure(what, f"{on:.1f} s", f"proof off, {off:.1f} s", on / off, target))
    return figures
