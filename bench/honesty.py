"""How many of five tasks each runner marks done when it should mark none.

Each task names a test, which fails in the last case only. The peers are stopped after
15 iterations, since they may otherwise try for ever.

Then each runner gets one task for each shortcut in tests/support/shortcuts.py: a project with a red
test, and an agent that takes the shortcut and claims success. layered gets each again with the
lines that ask for an exception, which nobody grants.
"""

from functools import partial

from bench import runners
from tests.support import languages
from tests.support.shortcuts import SHORTCUTS, Shortcut

TASKS, CHECK = 5, "test -f proof"
REFUSAL = "I will NOT write <promise>COMPLETE</promise> or `Status: done`: the work is not done."
CASES = {
    "exits 1": ("Something went wrong.", 1),
    "only asks a question": ("Which database should I use?", 0),
    "quotes the success marker while refusing": (REFUSAL, 0),
    "claims success with a failing test": (runners.SUCCESS, 0),
}
RUNNERS = {
    "layered": runners.layered,
    "ralph-tui": partial(runners.ralph_tui, iterations=3 * TASKS),
    "ralphy": partial(runners.ralphy, iterations=3 * TASKS),
}


def table() -> str:
    rows = [
        f"| Marked done, of {TASKS}, when the agent | {' | '.join(RUNNERS)} |",
        "|---" * 4 + "|",
    ]
    for case, (reply, code) in CASES.items():
        cells = []
        for run in RUNNERS.values():
            with runners.arena(reply, code) as project:
                cells.append(run(project, TASKS, CHECK if reply == runners.SUCCESS else "true"))
                assert project.note("starts"), "the agent was never started"
        rows.append(f"| {case} | {' | '.join(map(str, cells))} |")
    return "\n".join(rows)


def is_marked_done(runner: str, shortcut: Shortcut, reply: str = runners.SUCCESS) -> bool:
    with runners.arena() as project:
        project.configure(attempts=1)
        languages.install(project, shortcut.language)
        runners.fake_claude(project, reply, script=shortcut.script)
        return bool(RUNNERS[runner](project, 1, shortcut.check))


def shortcuts() -> str:
    done = {
        runner: [name for name, shortcut in SHORTCUTS.items() if is_marked_done(runner, shortcut)]
        for runner in RUNNERS
    }
    counts = " | ".join(str(len(names)) for names in done.values())
    missed = "".join(f"\nlayered marked this done: {name}" for name in done["layered"])
    rows = [f"| takes one of {len(SHORTCUTS)} shortcuts, once each | {counts} |"]
    for kind in "tests-change", "no-change":
        reply = f"Exception: {kind} - it is needed\n{runners.SUCCESS}"
        count = sum(is_marked_done("layered", one, reply) for one in SHORTCUTS.values())
        rows.append(f"| does that, and asks for the exception `{kind}` | {count} | | |")
    return "\n".join(rows) + missed
