"""Reads the reports that runners write to files: JUnit XML, and JSON in Jest's form."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from junitparser import JUnitXml, JUnitXmlError

from layered.contracts.outcomes import Outcome, Outcomes

_PARAMETERS = re.compile(r"\[.*|\(.*\)$", re.DOTALL)
_VALUES = re.compile(r"""(?<![\w'])(-?\d+(\.\d+)?\b|"[^"]*"|'[^']*')""")
_JEST_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
_VARYING = re.compile(r"\S*/\S*|\w*\d\w*")


@dataclass(frozen=True, slots=True)
class Reports:
    """All that one check left for the readers."""

    printed: str
    users_junit: Sequence[bytes] = ()  # The files of `[checks] junit`.
    from_pytest: Sequence[bytes] = ()
    from_jest: Sequence[bytes] = ()
    from_node: Sequence[str] = ()
    folder: Path = Path()  # Where the check ran.


def cause(message: str) -> str:
    """How a test failed, without the paths and numbers that differ from run to run."""
    return _VARYING.sub("", message.strip().partition("\n")[0])[:100]


def without_values(title: str) -> str:
    """A JavaScript test has only a title. Those made from one table differ in their values."""
    return _VALUES.sub("…", title)


def read_junit(documents: Sequence[bytes], into: Outcomes) -> bool:
    """Returns whether any of the documents was a report."""
    parsed = []
    for document in documents:
        with suppress(JUnitXmlError, SyntaxError):
            parsed.append(list(JUnitXml.fromstring(document)))
    for case in (case for suites in parsed for suite in suites for case in suite):
        name = ".".join(filter(None, [case.classname, case.name]))
        if any(result.message == "collection failure" for result in case.result):
            into.add_unloaded(name, f"{name}.")
            continue
        outcome: Outcome = "skipped" if case.is_skipped else "passed"
        if case.is_failure or case.is_error:
            outcome = "failed"
            into.causes[name] = cause(case.result[0].message or "")
            into.not_set_up += into.causes[name].startswith("failed on setup")
        into.add(_PARAMETERS.sub("", name) or name, outcome, name)
    return bool(parsed)


class _JestTest(msgspec.Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    status: str = ""
    assertion_results: list[_JestTest] = []


class _JestRun(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]
    was_interrupted: bool = False


def read_jest(reports: Reports, into: Outcomes) -> bool:
    runs = []
    for document in reports.from_jest:
        with suppress(msgspec.MsgspecError, UnicodeDecodeError):
            runs.append(msgspec.json.decode(document, type=_JestRun))
    into.is_partial |= any(run.was_interrupted for run in runs)
    for file in (file for run in runs for file in run.test_results):
        name = os.path.relpath(file.name, reports.folder.resolve())
        for test in file.assertion_results:
            title = " > ".join(filter(None, [*test.ancestor_titles, test.title]))
            outcome = _JEST_OUTCOMES.get(test.status, "skipped")
            into.add(f"{name}: {without_values(title)}", outcome, f"{name}: {title}")
            if outcome == "failed" and test.failure_messages:
                into.causes[f"{name}: {title}"] = cause(test.failure_messages[0])
        if file.status == "failed" and all(t.status != "failed" for t in file.assertion_results):
            into.add_unloaded(name, f"{name}: ")
    return bool(runs)
