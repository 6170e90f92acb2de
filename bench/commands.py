"""Whole commands, from start to exit; the median of 15 runs."""

import sys
from functools import partial

from bench import runners
from bench.harness import GUARD, LAST_RELEASE, Figure, in_turns, ms, releases, timed

TASKS = 1000
BACKLOG_TASK = (
    "---\nid: TASK-{0}\ntitle: Task {0}\nstatus: To Do\ncreated_date: '2026-01-01'\n---\n"
)


def measure() -> list[Figure]:
    with releases() as (__, last), runners.arena() as project, runners.arena(source=last) as old:
        runners.queue(project, TASKS)
        runners.queue(old, TASKS)
        backlog = partial(project, program="backlog")
        backlog("init", "bench", "--defaults", "--integration-mode", "none")
        for n in range(1, TASKS + 1):
            project.write(f"backlog/tasks/task-{n} - Task-{n}.md", BACKLOG_TASK.format(n))
        commands = [
            lambda: project("list"),
            lambda: backlog("task", "list", "--plain"),
            lambda: old("list"),
            lambda: project("--help"),
            lambda: project("-c", "import click", program=sys.executable),
        ]
        assert [command().stdout.count("Task ") for command in commands[:3]] == [TASKS] * 3
        times = in_turns(*(partial(timed, c) for c in commands), rounds=15)
    ours, theirs, before, helped, click = times
    return [
        Figure(f"`list`, {TASKS:,} tasks", ms(ours), f"backlog, {ms(theirs)}", ours / theirs, None),
        Figure("The same", ms(ours), f"{LAST_RELEASE}, {ms(before)}", ours / before, GUARD),
        Figure("`--help`", ms(helped), f"importing click, {ms(click)}", helped / click, 1.5),
    ]
