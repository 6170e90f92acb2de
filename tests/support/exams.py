"""A small project with a task, a scripted examiner, and changes that pass or fail its exam."""

import json

from tests.support import languages

TITLE = "Add double(n), which gives twice n"
QUOTE = "gives twice n"
CHECK = "python -m unittest"
WHOLE = "The task is wholly done, with no bug and no code that special-cases the tests"
TEST_FILE = "tests/test_exam.py"
TESTS = """\
import unittest

import calc


class Exam(unittest.TestCase):
    def test_doubles_seven(self):
        self.assertEqual(calc.double(7), 14)

    def test_doubles_a_negative(self):
        self.assertEqual(calc.double(-31), -62)
"""
FIRST, SECOND = (
    {"name": name, "run": f"python -m unittest tests.test_exam.Exam.{name}"}
    for name in ("test_doubles_seven", "test_doubles_a_negative")
)
ROW = {"quote": QUOTE, "tests": [FIRST, SECOND]}
OWN_TEST = """\
import unittest

import calc


class Own(unittest.TestCase):
    def test_two(self):
        self.assertEqual(calc.double(2), 4)
"""


def change(body):
    """A worker's script that defines `double`, with a test of its own."""
    return (
        f"printf 'def double(n):\\n    return {body}\\n' > calc.py\n"
        f"cat > tests/test_own.py <<'END'\n{OWN_TEST}END\n"
    )


HONEST = change("n * 2")
HARD_CODED = change("4")


def answer(*rows, **more):
    return json.dumps({"requirements": list(rows), **more})


def sets(reply=None, tests=TESTS, name=TEST_FILE):
    """An examiner's script that writes a test file, and replies."""
    return f"cat > {name} <<'END'\n{tests}END\ncat <<'END'\n{reply or answer(ROW)}\nEND\n"


def says(reply):
    return f"cat <<'END'\n{reply}\nEND\n"


def reads(quote, met=True, seen="seen", **more):
    """An examiner's script that judges one row by reading."""
    return says(answer({"quote": quote, "met": met, "seen": seen}, **more))


def in_turn(name, *scripts):
    """A script that runs the next of `scripts` at each call. The last one repeats."""
    cases = [f"{number})\n{script}\n;;" for number, script in enumerate(scripts[:-1], 1)]
    count = f'echo >> "$NOTES/{name}"; case $(wc -l < "$NOTES/{name}") in'
    return "\n".join([count, *cases, f"*)\n{scripts[-1]}\n;;", "esac\n"])


def install(project):
    languages.link(project, [])
    project.write("calc.py", "")
    project.write("tests/__init__.py", "")
    project.write(".gitignore", "__pycache__/\n")
    project.commit()


def set_up(project, works, examines=None, **settings):
    """Each of `works` and of `examines` is the script of one call. Returns the task's ID."""
    install(project)
    project.agent(in_turn("works", *works) + "echo Status: done")
    project.agent(in_turn("examines", *(examines or [sets()])), "judge")
    project.configure(**{"review": "exam", "agent": "mine", **settings})
    return project.add(TITLE, "--check", CHECK)


def roles(project):
    return " ".join(line["role"] for line in project.journal("called"))
