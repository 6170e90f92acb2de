"""The mean time from one agent's start to the next, over 100 tasks in git; median of five runs.

layered runs one acceptance command for each task, and stores the tree before and after.
The peers do neither.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import runners
from bench.harness import GUARD, LAST_RELEASE, Figure, in_turns, ms, releases
from tests.support.project import Project

TASKS = 100


def gap_s(run: Callable[[Project, int], int], source: Path | None = None) -> float:
    with runners.arena(source=source) as project:
        assert run(project, TASKS) == TASKS
        return runners.mean_gap_s(project, TASKS)


def measure() -> list[Figure]:
    with releases() as sources:
        each = [partial(gap_s, runners.layered, source) for source in sources]
        each += [partial(gap_s, peer) for peer in (runners.ralph_tui, runners.ralphy)]
        ours, last, tui, ralphy = in_turns(*each, rounds=5)
    what = "From one agent's start to the next"
    return [
        Figure(what, ms(ours), f"{LAST_RELEASE}, {ms(last)}", ours / last, GUARD),
        Figure("The same", ms(ours), f"ralph-tui, {ms(tui)}", ours / tui, None),
        Figure("The same", ms(ours), f"ralphy, {ms(ralphy)}", ours / ralphy, None),
    ]
