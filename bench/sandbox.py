"""What the sandbox adds to a task: its agent, its check and the check's run on the old code.

100 tasks with an instant agent, with and without it; the median of five runs each.
"""

from datetime import datetime
from functools import partial

from bench import runners
from bench.harness import Figure, in_turns, ms
from tests.support.real_clis import add_sandbox

TASKS = 100
MOST_S = 0.030


def gap_s(permissions: str) -> float:
    with runners.arena() as project:
        add_sandbox(project)
        project.configure(agents={"claude": {"permissions": permissions}})
        runners.queue(project, TASKS)
        project("run")
        starts = [datetime.fromisoformat(line["ts"]) for line in project.journal("called")]
    return (starts[-1] - starts[0]).total_seconds() / (TASKS - 1)


def measure() -> list[Figure]:
    inside, outside = in_turns(partial(gap_s, "sandbox"), partial(gap_s, "ask"), rounds=5)
    added = inside - outside
    return [Figure("What the sandbox adds to a task", ms(added), ms(MOST_S), added / MOST_S, 1)]
