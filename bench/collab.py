"""Two agents of 2 s each, against one. The whole command is timed; the median of five counts."""

from statistics import median

from bench.harness import Figure, quick_agent, scratch, timed


def measure() -> list[Figure]:
    with scratch() as project:
        for name in "ab":
            quick_agent(project, name, "sleep 2; echo Fine")
        runs = [
            [
                timed(lambda a=agents: project("collab", "Why?", "--agents", a))
                for agents in ("a", "a,b")
            ]
            for _ in range(5)
        ]
    one, two = map(median, zip(*runs, strict=True))
    return [
        Figure(
            "Collab of two 2 s agents", f"{two:.2f} s", f"one agent, {one:.2f} s", two / one, 1.05
        )
    ]
