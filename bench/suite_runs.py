"""How often an honest task runs the project's whole suite, and how many calls it takes.

Ten examined tasks each add a function and a test of it, half of them to a file that is there. The
project's check is pytest. A run is whole if it loads a test file that no task touches. Runs that
belong to no task, such as the preflight, count towards the mean.
"""

import json
from collections import Counter
from collections.abc import Iterator

from bench.harness import Figure, scratch
from tests.support import languages
from tests.support.repository import NAME

TASKS = 10
COUNTS = """import os
with open(os.environ["NOTES"] + "/runs", "a") as runs:
    print(os.environ["LAYERED_TASK_ID"], file=runs)
"""
WORKS = """
echo "def value(): return 1" > $name.py
echo "def test_new(): assert __import__('$name').value() == 1" >> tests/test_$name.py
echo Status: done
"""
TESTS = [{"name": "it", "run": "python -c 'import $name; assert $name.value() == 1'"}]
EXAMINES = f"cat <<END\n{json.dumps({'requirements': [{'quote': '$name', 'tests': TESTS}]})}\nEND\n"


def measure() -> Iterator[Figure]:
    for where, jobs, target in ("in place", 1, 2), ("on 3 lanes", 3, 3):
        with scratch(review="exam", checks={"always": [languages.PYTEST.check]}) as project:
            languages.link(project, [])
            project.write(".gitignore", "__pycache__/\n")
            project.write("tests/test_untouched.py", f"{COUNTS}def test_it(): pass\n")
            for number in range(0, TASKS, 2):
                project.write(f"tests/test_part{number}.py", "def test_old(): pass\n")
            project.commit()
            project.agent(NAME + WORKS)
            project.agent(NAME + EXAMINES, "judge")
            tasks = [project.add(f"part{number}") for number in range(TASKS)]
            project("run", "--jobs", jobs)
            runs, calls = Counter(project.note("runs").split()), len(project.journal("called"))
        mean, most = runs.total() / TASKS, max(runs[task] for task in tasks)
        yield Figure(
            f"Whole-suite runs a task, {where}", f"{mean:g}", str(target), mean / target, 1
        )
        yield Figure("The most for one task", str(most), "4", most / 4, 1)
        yield Figure("Calls a task", f"{calls / TASKS:g}", "2", calls / TASKS / 2, 1)
