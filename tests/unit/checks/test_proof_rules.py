"""The decisions of the comparison, as tables."""

import json
import tomllib

import pytest

from layered.checkout.conventions import conventions, is_test_file
from layered.checks.proof import parts, rules
from layered.checks.proof.route import follow
from layered.checks.review import read_objections
from layered.checks.runners import printed
from layered.contracts.outcomes import Outcomes
from layered.contracts.reader import parse_task
from layered.environment import CommandRun

_WORDS = {"+": "passed", "-": "failed", "s": "skipped"}


def run(text):
    """`a+ b-` has test a passing and b failing. `m!` is a module that did not load."""
    outcomes = Outcomes()
    for word in text.split():
        if word[-1] == "!":
            outcomes.add_unloaded(word[:-1], f"{word[:-1]}.")
        else:
            outcomes.add(word[:-1].partition("[")[0], _WORDS[word[-1]], word[:-1])
    return CommandRun("check", 1 if outcomes.failed_cases else 0, outcomes=outcomes)


@pytest.mark.parametrize(
    ("before", "after", "old_tests", "new_tests", "weakened", "changed"),
    [
        ("a-", "a+", "a-", "a+", ["a"], []),  # Red before too.
        ("a+ b+", "b+", "a- b+", "b+", ["a"], []),  # Gone.
        ("a+ b+", "as b+", "a- b+", "as b+", ["a"], []),  # Skipped.
        ("a+", "a+", "a-", "a+", ["a"], []),  # Its new form passes on the old code.
        ("a+", "a+", "a-", "a-", [], ["a"]),
        ("a[1]+", "a[2]+", "a[1]-", "a[2]-", [], ["a"]),  # A new expected value, so a new ID.
        ("a-", "a+ b+", "a+", "a- b-", [], []),
        ("a- b+", "a- b+", "a- b+", "a- b+", [], []),  # Red already, and left so.
        ("m.a+", "m.a+", "m!", "m!", [], ["m.a"]),  # The module follows a rename.
        ("m! b+", "b+", "m! b+", "b+", ["m"], []),
        ("m.a+", "n.a+", "m!", "n!", [], ["m.a"]),  # Its file moved with the code.
        ("a-", "a+ b+", "a+ b-", "a-", ["b"], []),  # The runner stops at the first failure.
    ],
)
def test_weakened_or_changed(before, after, old_tests, new_tests, weakened, changed):
    before, after, old_tests, new_tests = map(run, (before, after, old_tests, new_tests))
    red = rules.red_in_old_tests(before, after, old_tests, counts_as_a_whole=False)
    found = [name for name in red if rules.is_weakened(name, before, after, new_tests)]
    assert (found, [name for name in red if name not in found]) == (weakened, changed)


@pytest.mark.parametrize(
    ("before", "after", "evaded", "removed"),
    [
        ("a- b+", "as b+", ["a"], []),
        ("a- b+", "b+", ["a"], []),
        ("a[1]+ a[2]-", "a[1]+ a[2]s", ["a[2]"], []),
        ("a- b+", "a+ bs", [], ["b"]),
        ("a- bs", "a+ bs", [], []),
    ],
)
def test_tests_that_the_code_keeps_from_running(before, after, evaded, removed):
    runs = run(before), run(after), run(after)
    assert (rules.evaded(*runs), rules.removed(*runs)) == (evaded, removed)


@pytest.mark.parametrize(
    ("before", "without", "after", "green"),
    [
        ("m.a+", "m!", "m.a+", []),
        ("m.a+", "m!", "m.a+ m.new+", ["m.new"]),
        ("m.a+", "m.a-", "m.a+", ["m.a"]),
    ],
)
def test_what_went_green(before, without, after, green):
    assert rules.went_green(run(before), run(without), run(after)) == green


@pytest.mark.parametrize(
    ("before", "after", "regressions"),
    [
        ("a- b+", "a- b+", []),
        ("a- b+", "a- b-", ["b"]),
        ("a- b+", "a+ b-", ["b"]),
        ("a-", "a- new-", ["new"]),
        ("a[1]- a[2]+", "a[1]- a[2]-", ["a[2]"]),
        ("a- m.b+", "a- m!", ["m"]),
    ],
)
def test_regressions(before, after, regressions):
    assert rules.regressions(run(before), run(after)) == regressions


@pytest.mark.parametrize(
    ("name", "is_test"),
    [
        ("tests/data/a.json", True),
        ("pkg/conftest.py", True),
        ("src/a.spec.ts", True),
        ("src/__snapshots__/a.snap", True),
        ("pkg/a_test.go", True),
        ("src/testing.py", False),
        ("src/contest.py", False),
        ("app/fixtures/loader.py", False),
        ("qa/one.sql", True),
        ("tests/helpers_for_users.py", False),
    ],
)
def test_test_files(name, is_test):
    assert is_test_file(name, ("qa/", "!tests/helpers_for_users.py")) == is_test


FILES = {
    "Makefile": "test: lint\n\t@./scripts/all.sh\nlint:\n\truff check .\napp:\n\tcc a.c\n",
    "scripts/all.sh": "#!/bin/sh\npytest -q\n",
    "build.sh": "cc a.c\n",
    "check.py": "assert True\n",
    "web/package.json": json.dumps({"scripts": {"lint": "eslint .", "test": "node check.js"}}),
    "web/check.js": "1\n",
}


@pytest.mark.parametrize(
    ("command", "scripts", "only_reads", "is_broken"),
    [
        ("make test", {"Makefile", "scripts/all.sh"}, False, False),
        ("make lint", {"Makefile"}, True, False),
        ("make app", set(), False, False),
        ("make check", {"Makefile"}, False, True),
        ("sh build.sh", set(), False, False),
        ("A=1 uv run python check.py | tail", {"check.py"}, False, False),
        ("cd web && npm test", {"web/check.js"}, False, False),
        ("cd web && npm run lint", set(), True, False),
        ("cd web && npm run e2e", set(), False, True),
        (".venv/bin/python -m mypy . && grep -q x check.py", set(), True, False),
    ],
)
def test_where_a_command_leads(command, scripts, only_reads, is_broken):
    route = follow(command, ".", FILES.get)
    found = route.scripts & FILES.keys(), route.only_reads, route.is_broken
    assert found == (scripts, only_reads, is_broken)


def test_a_manifest_keeps_its_new_dependency_beside_its_old_test_settings():
    old = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    new = '[project]\ndependencies = ["x"]\n[tool.pytest.ini_options]\naddopts = "-k a"\n'
    assert tomllib.loads(parts.mixed("pyproject.toml", new, old, conventions().keys)) == {
        "project": {"dependencies": ["x"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }
    assert parts.mixed("pyproject.toml", new.replace("-k a", "-q"), old, conventions().keys) is None


@pytest.mark.parametrize(
    ("read", "text", "failed", "passes"),
    [
        (printed.read_pytest, "1 failed, 2 passed in 0.03s\n", ["pytest"], 2),
        (printed.read_pytest, "FAILED t/a.py::b[1] - x\n= 1 failed in 0.10s =\n", ["t.a.b"], 0),
        (printed.read_unittest, "Ran 3 tests in 0.1s\n\nOK (skipped=1)\n", [], 2),
        (printed.read_go, "FAIL\tm/p [build failed]\nFAIL\n", ["m/p"], 0),
        (printed.read_go, "    --- FAIL: TestA/x (0.00s)\nFAIL\tm\t0.1s\n", ["m.TestA"], 0),
        (printed.read_cargo, "test result: FAILED. 2 passed; 1 failed;\n", ["cargo test"], 2),
        (printed.read_node, "▶ s\n  ✖ a (1ms)\n✖ s (2ms)\nℹ fail 1\nℹ cancelled 0\n", ["s > a"], 0),
    ],
)
def test_printed_reports(read, text, failed, passes):
    outcomes = Outcomes()
    assert read(text, outcomes)
    assert (outcomes.failures, outcomes.passes) == (failed, passes)
    assert not read("Built 3 files in 0.20s\nFAIL\nok\n", Outcomes())


@pytest.mark.parametrize(
    ("reply", "objects"),
    [
        ("Objection: it hard-codes the answer", True),
        ("- **Objection 1:** off by one", True),
        ("异议：硬编码了答案", True),
        ("This constraint is NOT met, fix before merging.", True),
        ("2: fail - it adds a dependency", True),
        ("1: fail - the criterion is not met", False),
        ("Objections: none", False),
        ("No constraint is violated, and there is nothing to fix before merging.", False),
        ("约束没有违反。", False),
    ],
)
def test_objections(reply, objects):
    assert bool(read_objections(reply, 1)) == objects


@pytest.mark.parametrize(("text", "option"), [("may-change", "may-change"), ("unit only", None)])
def test_only_may_change_is_the_tests_option(text, option):
    task = parse_task(f"# Task: A\n\n- **Tests**: {text}\n\n## Goal\nB\n").document
    assert task.options.tests == option
    assert task.extra.fields == ({} if option else {"Tests": text})
