"""The mean time from one agent's start to the next, over 100 tasks in git; median of five runs.

layered runs one acceptance command for each task, and stores the tree before and after.
The peers do neither.
"""

from collections.abc import Callable
from functools import partial

from bench import runners
from bench.harness import Figure, in_turns, ms
from tests.support.project import Project

TASKS = 100


def gap_s(run: Callable[[Project, int], int], proof: str = "on") -> float:
    with runners.arena() as project:
        project.configure(checks={"proof": proof})
        assert run(project, TASKS) == TASKS
        return runners.mean_gap_s(project, TASKS)


def measure() -> list[Figure]:
    each = (partial(gap_s, run) for run in (runners.layered, runners.ralph_tui, runners.ralphy))
    ours, tui, ralphy, off = in_turns(*each, partial(gap_s, runners.layered, "off"), rounds=5)
    what = "From one agent's start to the next"
    return [
        Figure(what, ms(ours), f"ralph-tui, {ms(tui)}", ours / tui, 4),
        Figure('The same, with `proof = "off"`', ms(off), f"ralph-tui, {ms(tui)}", off / tui, 3),
        Figure("The same", ms(ours), f"ralphy, {ms(ralphy)}", ours / ralphy, None),
    ]
