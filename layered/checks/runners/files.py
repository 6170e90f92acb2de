"""Reads the reports that runners write to files: JUnit XML, and the JSON of Jest and Vitest."""

import os
import re
from pathlib import Path

import msgspec

from layered.contracts.outcomes import Outcome, Outcomes

_PARAMETERS = re.compile(r"\[.*|\(.*\)$", re.DOTALL)
_VALUES = re.compile(r"""(?<![\w'])(-?\d+(\.\d+)?\b|"[^"]*"|'[^']*')""")
_JEST_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}


def without_values(title: str) -> str:
    """A JavaScript test has only a title. Those made from one table differ in their values."""
    return _VALUES.sub("…", title)


def read_junit(data: bytes, into: Outcomes) -> bool:
    """Returns whether `data` was a report."""
    from junitparser import JUnitXml, JUnitXmlError

    try:
        suites = list(JUnitXml.fromstring(data))
    except (JUnitXmlError, SyntaxError):
        return False
    for case in (case for suite in suites for case in suite):
        name = ".".join(filter(None, [case.classname, case.name]))
        if any(result.message == "collection failure" for result in case.result):
            into.add_unloaded(name, f"{name}.")
            continue
        outcome: Outcome = "skipped" if case.is_skipped else "passed"
        if case.is_failure or case.is_error:
            outcome = "failed"
        into.add(_PARAMETERS.sub("", name) or name, outcome, name)
    return True


class _JestTest(msgspec.Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    status: str = ""
    assertion_results: list[_JestTest] = []


class _JestRun(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


def read_jest(data: bytes, into: Outcomes, folder: Path) -> bool:
    """Returns whether `data` was a report."""
    try:
        run = msgspec.json.decode(data, type=_JestRun)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return False
    for file in run.test_results:
        name = os.path.relpath(file.name, folder.resolve())
        for test in file.assertion_results:
            title = " > ".join(filter(None, [*test.ancestor_titles, test.title]))
            outcome = _JEST_OUTCOMES.get(test.status, "skipped")
            into.add(f"{name}: {without_values(title)}", outcome, f"{name}: {title}")
        if file.status == "failed" and all(t.status != "failed" for t in file.assertion_results):
            into.add_unloaded(name, f"{name}: ")
    return True
