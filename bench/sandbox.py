"""A task in the sandbox: its agent, its check and the check's run on the old code.

100 tasks with an instant agent; the median of five runs each.
"""

from datetime import datetime
from functools import partial
from pathlib import Path

from bench import runners
from bench.harness import GUARD, LAST_RELEASE, Figure, in_turns, ms, releases
from tests.support.real_clis import add_sandbox

TASKS = 100


def gap_s(source: Path) -> float:
    with runners.arena(source=source) as project:
        add_sandbox(project)
        project.configure(agents={"claude": {"permissions": "sandbox"}})
        runners.queue(project, TASKS)
        project("run")
        starts = [datetime.fromisoformat(line["ts"]) for line in project.journal("called")]
    return (starts[-1] - starts[0]).total_seconds() / (TASKS - 1)


def measure() -> list[Figure]:
    with releases() as sources:
        ours, last = in_turns(*(partial(gap_s, source) for source in sources), rounds=5)
    against = f"{LAST_RELEASE}, {ms(last)}"
    return [Figure("A task in the sandbox", ms(ours), against, ours / last, GUARD)]
