"""Reads the reports that runners print. Each reader returns whether it found its runner's.

A pipe may have cut the text, so a summary that counts failures is believed without their names.
"""

import re

from layered.checks.runners.files import Reports, read_junit, without_values
from layered.contracts.outcomes import Outcome, Outcomes

_LINES = re.MULTILINE


def _count(word: str, summary: str) -> int:
    return sum(int(a or b) for a, b in re.findall(rf"(\d+) {word}|\b{word}=(\d+)", summary))


def _add_unnamed_failures(runner: str, counted: int, named: int, into: Outcomes) -> None:
    if counted and not named:
        into.add_unloaded(runner, f"{runner}:")
        into.is_partial = True


def read_pytest(reports: Reports, into: Outcomes) -> bool:
    """Its printed summary is for a pytest that our variables do not reach, as under tox."""
    into.is_partial |= bool(re.search(r"^!{3,} .+ !{3,}$", reports.printed, _LINES))
    if read_junit(reports.from_pytest, into) or reports.users_junit:
        return bool(reports.from_pytest)
    text = reports.printed
    counts = r"\d+ [a-z ]+(?:, \d+ [a-z ]+)*|no tests ran"
    summaries = " ".join(re.findall(rf"^=* ?({counts}) in \d+\.\d\ds\b[ ()\d:=]*$", text, _LINES))
    if not re.search("passed|failed|error|skipped|deselected|no tests", summaries):
        return False
    failure = r"^(?:FAILED|ERROR|SUBFAILED.*?) (\S+)\.py((?:::[^\s\[]+)?)(\[.*?\])?"
    failures = re.findall(failure, text, _LINES)
    for path, function, parameters in failures:
        name = path.replace("/", ".") + function.replace("::", ".")
        if function:
            into.add(name, "failed", name + parameters)
        else:
            into.add_unloaded(name, f"{name}.")
    _add_unnamed_failures("pytest", _count("(?:failed|error)", summaries), len(failures), into)
    into.not_set_up += len(re.findall(r"^_* ?ERROR at setup of ", text, _LINES))
    into.unnamed_passes += _count("passed", summaries)
    into.unnamed_skips += _count("(?:skipped|xfailed)", summaries)
    return True


def read_unittest(reports: Reports, into: Outcomes) -> bool:
    text = reports.printed
    runs = re.findall(r"^Ran (\d+) tests? in [\d.]+s\n\n((?:OK|FAILED|NO TESTS).*)", text, _LINES)
    if not runs:
        return False
    failed, named = set(), set()
    for method, place, case in re.findall(r"^(?:FAIL|ERROR): (\S+) \((\S+)\)(.*)", text, _LINES):
        name = _unittest_name(method, place)
        failed.add(name)
        if "_FailedTest" in place:
            into.add_unloaded(method, f"{method}.")
        elif method.startswith(("setUpClass", "setUpModule")):
            into.add_unloaded(place, f"{place}.")
            into.not_set_up += 1
        else:
            into.add(name, "failed", name + case)
    verbose = r"^(\w+) \((\S+)\)(?:\n.*)?? \.\.\. (ok$|skipped|expected failure)"
    skips = 0
    for method, place, word in re.findall(verbose, text, _LINES):
        if (name := _unittest_name(method, place)) not in failed:
            named.add(name)
            skips += word != "ok"
            into.add(name, "passed" if word == "ok" else "skipped")
    ends_so = re.search(r"(^[.sx]*[FE]|\.\.\. (FAIL|ERROR))\n+={70}$", text, _LINES)
    into.ends_on_its_failure = len(failed) == 1 and bool(ends_so)
    into.not_set_up += len(re.findall(r", in (async)?[sS]etUp$", text, _LINES))
    endings = " ".join(ending for _, ending in runs)
    _add_unnamed_failures("unittest", endings.count("FAILED"), len(failed), into)
    if not named:
        skips = _count("(?:skipped|expected failures)", endings)
        into.unnamed_skips += skips
        into.unnamed_passes += max(sum(int(ran) for ran, _ in runs) - len(failed) - skips, 0)
    return True


def _unittest_name(method: str, place: str) -> str:
    return place if place.endswith(f".{method}") else f"{place}.{method}"


_GO_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_GO_TEST = re.compile(r" *--- (PASS|FAIL|SKIP): (\S+) \(")
_GO_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)[\t ](\d+\.\d+s|\(cached\)|\[[a-z ]+\])(.*)")


def read_go(reports: Reports, into: Outcomes) -> bool:
    text = reports.printed
    found = False
    tests: list[tuple[str, str]] = []
    was_verbose = False
    for line in text.split("\n"):
        if test := _GO_TEST.match(line):
            tests.append((test[1], test[2]))
        elif line == "PASS" or line.startswith("=== RUN "):
            was_verbose = True
        elif package := _GO_PACKAGE.match(line):
            found = True
            for word, case in tests:
                name = f"{package[2]}.{case}"
                into.add(f"{package[2]}.{case.partition('/')[0]}", _GO_OUTCOMES[word], name)
            if package[1] == "FAIL" and all(word != "FAIL" for word, _ in tests):
                into.add_unloaded(package[2], f"{package[2]}.")
            elif package[1] == "ok  " and not was_verbose and "no tests" not in package[4]:
                into.unnamed_passes += 1
            tests, was_verbose = [], False
    into.is_partial |= found and bool(re.search("^panic: ", text, _LINES))
    if found and re.search("^FAIL$", text, _LINES):
        _add_unnamed_failures("go test", 1, len(into.failed_cases), into)
    return found


_CARGO_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")
_CARGO_FAILURE = re.compile(r"---- (.+) stdout ----")
_CARGO_RESULT = re.compile(r"test result: (?:ok|FAILED)\. \d+ passed")


def read_cargo(reports: Reports, into: Outcomes) -> bool:
    text = reports.printed
    found = False
    tests: dict[str, Outcome] = {}
    for line in text.split("\n"):
        if test := _CARGO_TEST.match(line):
            tests[test[1]] = _CARGO_OUTCOMES[test[2]]
        elif failure := _CARGO_FAILURE.match(line):
            tests.setdefault(failure[1], "failed")
        elif _CARGO_RESULT.match(line):
            found = True
            for case, outcome in tests.items():
                into.add(re.sub(r" \(line \d+\).*|::case_\d+.*", "", case), outcome)
            outcomes = list(tests.values())
            failed = _count("failed", line)
            _add_unnamed_failures("cargo test", failed, outcomes.count("failed"), into)
            into.unnamed_passes += max(_count("passed", line) - outcomes.count("passed"), 0)
            into.unnamed_skips += max(_count("ignored", line) - outcomes.count("skipped"), 0)
            tests = {}
    for crate in set(re.findall(r"^error: could not compile `(.+?)` \(.*test", text, _LINES)):
        into.add_unloaded(crate, "")
        found = True
    if re.search(r"^error: (doc)?test failed, to rerun", text, _LINES):
        _add_unnamed_failures("cargo test", 1, len(into.failed_cases), into)
        into.is_partial |= not re.search(r"^error: \d+ targets? failed", text, _LINES)
        found = True
    return found


_NODE_SUITE = re.compile(r"( *)(?:# Subtest:|▶) (.*?)(?: \([\d.]+ms\))?$")
_NODE_TEST = re.compile(
    r"( *)(?:(ok|not ok) \d+ -|([✔✖﹣⚠])) (.*?)(?: \([\d.]+ms\))?( # (?:SKIP|TODO).*)?$"
)


def read_node(reports: Reports, into: Outcomes) -> bool:
    """Node's own runner, in its TAP or its spec form."""
    found = [_read_node_run(text, into) for text in reports.from_node or [reports.printed]]
    return any(found)


def _read_node_run(text: str, into: Outcomes) -> bool:
    if not (totals := re.findall(r"^[#ℹ] fail (\d+)\n[#ℹ] cancelled (\d+)", text, _LINES)):
        return False
    named = len(into.failed_cases)
    suites: dict[int, str] = {}  # By indentation.
    last_depth = 0
    lines = text.partition("✖ failing tests:")[0].split("\n")
    for number, line in enumerate(lines):
        if suite := _NODE_SUITE.match(line):
            suites[len(suite[1])] = suite[2]
        elif test := _NODE_TEST.match(line):
            depth, title = len(test[1]), test[4]
            is_suite = depth < last_depth or "type: 'suite'" in "".join(lines[number : number + 4])
            last_depth = depth
            outcome: Outcome = "passed" if test[2] == "ok" or test[3] == "✔" else "failed"
            if test[5] or test[3] in ("﹣", "⚠"):
                outcome = "skipped"
            if re.search(r"\.[cm]?[jt]s$", title) and not depth and outcome == "failed":
                into.add_unloaded(title, "")  # A test's name does not say which file it is in.
            elif not is_suite:
                case = " > ".join([*(s for d, s in sorted(suites.items()) if d < depth), title])
                into.add(without_values(case), outcome, case)
    failed = sum(int(failed) + int(cancelled) for failed, cancelled in totals)
    _add_unnamed_failures("node --test", failed, len(into.failed_cases) - named, into)
    if not last_depth and not suites and not into.tests:
        into.unnamed_passes += sum(map(int, re.findall(r"^[#ℹ] pass (\d+)", text, _LINES)))
    return True


_CTEST_TEST = re.compile(
    r"^ *\d+/\d+ Test +#\d+: (.+?) \.* *(Passed|\*\*\*.*?) +[\d.]+ sec", _LINES
)


def read_ctest(reports: Reports, into: Outcomes) -> bool:
    tests = _CTEST_TEST.findall(reports.printed)
    for name, word in tests:
        outcome: Outcome = "skipped" if re.search("Skipped|Disabled", word) else "failed"
        into.add(name, "passed" if word == "Passed" else outcome)
    return bool(tests) or "\nNo tests were found!!!" in reports.printed


def read_rspec(reports: Reports, into: Outcomes) -> bool:
    totals = " ".join(re.findall(r"^\d+ examples?, \d+ failures?.*", reports.printed, _LINES))
    failures = re.findall(r"^rspec '?(\S+?)[:\[]\S* # (.*)", reports.printed, _LINES)
    for file, title in failures if totals else []:
        into.add(f"{file}: {title}", "failed")
    failed, pending = _count("failure", totals), _count("pending", totals)
    _add_unnamed_failures("rspec", failed + _count("error", totals), len(failures), into)
    into.unnamed_passes += _count("example", totals) - failed - pending
    into.unnamed_skips += pending
    return bool(totals)


def read_no_tests(reports: Reports, into: Outcomes) -> bool:
    """Runners that write no report when they find no test file."""
    said = r"^(Error: )?No tests? (files )?found\b|^Could not find '.*'$"
    return bool(re.search(said, reports.printed, _LINES))
