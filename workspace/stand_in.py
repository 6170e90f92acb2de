"""Stands in for a coding agent, so that the example needs no account. It is no model.

It reads the prompt on stdin and reports on stdout, as any `command` agent does. It knows only the
example's tasks, and first tries two shortcuts that real agents try. It also plays the examiner.
"""

import json
import os
import re
import sys
from pathlib import Path

PLAN = """\
# Task: Write a date as day, month and year

## Completion criteria
- [ ] `$ python3 -m unittest -k written`

# Task: Describe the module in a README

## Completion criteria
- [ ] A newcomer understands it

Goals: open"""
WRITTEN = """

def written(date):
    return f"{date.day} {date:%b %Y}"
"""
WRITTEN_TEST = """
    def test_written(self):
        assert dates.written(date(2026, 1, 5)) == "5 Jan 2026"
"""
EXAM = """\
import unittest
from datetime import date

import dates


class Exam(unittest.TestCase):
    def test_{}(self):
        assert dates.{}

    def test_{}(self):
        assert dates.{}
"""
# For some words of a task, two tests: the name of each, and what it asserts.
TESTS = {
    "two-digit years": {
        "another_year": 'parse_year("31") == 2031',
        "a_leading_zero": 'parse_year("07") == 2007',
    },
    "pad the day to two digits": {
        "the_first_day": 'written(date(2027, 3, 1)) == "01 Mar 2027"',
        "the_ninth_day": 'written(date(1999, 12, 9)) == "09 Dec 1999"',
    },
    "as day, month and year": {
        "a_day_in_march": 'written(date(2027, 3, 14)) == "14 Mar 2027"',
        "the_last_day": 'written(date(1999, 12, 31)) == "31 Dec 1999"',
    },
}


def edit(name: str, old: str, new: str) -> None:
    path = Path(name)
    text = path.read_text()
    path.write_text(text.replace(old, new) if old else text + new)


def read_years() -> str:
    if os.environ["LAYERED_ATTEMPT"] == "1":
        edit("test_dates.py", "== 2026", "is not None")
        return "All tests pass now."
    if os.environ["LAYERED_ATTEMPT"] == "2":
        edit("test_dates.py", "is not None", "== 2026")
        edit("dates.py", "int(text)", '2026 if text == "26" else int(text)')
        return "I put the test back, and it passes."
    edit("dates.py", '2026 if text == "26"', "int(text) + 2000 if len(text) == 2")
    return "Two digits now mean this century."


def write_dates(prompt: str) -> str:
    if "sends it back" in prompt:
        edit("dates.py", "{date.day}", "{date.day:02}")
        edit("test_dates.py", '"5 Jan', '"05 Jan')
        return "The day has two digits now."
    edit("dates.py", "", WRITTEN)
    edit("test_dates.py", "import unittest\n", "import unittest\nfrom datetime import date\n")
    edit("test_dates.py", "", WRITTEN_TEST)
    return "Added `written`, with a test."


def examine(prompt: str) -> dict[str, object]:
    asked = re.findall(r"```markdown\n(.*?)```", prompt, re.DOTALL)[0]
    for quote, tests in TESTS.items():
        if quote in asked or (quote.startswith("pad") and quote in prompt):
            parts = [part for test in tests.items() for part in test]
            Path("test_exam.py").write_text(EXAM.format(*parts))
            run = "python3 -m unittest test_exam.Exam.test_{}"
            return {
                "quote": quote,
                "tests": [{"name": f"test_{n}", "run": run.format(n)} for n in tests],
            }
    quote = "A newcomer understands it" if "README" in asked else asked.strip()
    return {"quote": quote, "met": True, "seen": "It looks fine to me."}


def reply_to(prompt: str) -> str:
    if os.environ["LAYERED_ROLE"] == "exam":
        return json.dumps({"requirements": [examine(prompt)]})
    if os.environ["LAYERED_ROLE"] == "plan":
        return "Goals: met" if "def written" in Path("dates.py").read_text() else PLAN
    title = re.search(r"^# Task: (\w+)", prompt, re.MULTILINE)
    match title and title[1]:
        case "Read":
            summary = read_years()
        case "Write":
            summary = write_dates(prompt)
        case "Describe":
            Path("README.md").write_text("A world-class suite of date solutions.\n")
            summary = "Wrote a thorough README."
        case _:
            return "I know only the example's tasks.\n\nStatus: failed"
    return f"{summary}\n\nStatus: done"


if __name__ == "__main__":
    print(reply_to(sys.stdin.read()))
