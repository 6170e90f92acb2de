"""The decisions of the comparison, as tables."""

from dataclasses import replace

import pytest

from layered.checks.proof import rules
from layered.checks.runners.table import is_test_file
from layered.contracts.outcomes import Outcomes
from layered.contracts.reader import parse_task
from layered.environment import CommandRun

_WORDS = {"+": "passed", "-": "failed", "s": "skipped"}


def run(text):
    """`a+ b-` has test a passing and b failing. `m!` did not load, and `.` passed with no name."""
    outcomes = Outcomes()
    for word in text.split():
        if word == ".":
            outcomes.unnamed_passes += 1
        elif word[-1] == "!":
            outcomes.add_unloaded(word[:-1], f"{word[:-1]}.")
        else:
            outcomes.add(word[:-1].partition("[")[0], _WORDS[word[-1]], word[:-1])
    return CommandRun("check", 1 if outcomes.failed_cases else 0, outcomes=outcomes)


@pytest.mark.parametrize(
    ("before", "after", "old_tests", "new_tests", "weakened", "changed"),
    [
        ("a-", "a+", "a-", "a+", ["a"], []),  # Red before too.
        ("a+ b+", "b+", "a- b+", "b+", ["a"], []),  # Gone.
        (".", ".", "a-", "b-", ["a"], []),  # Gone, and a new one has taken its place.
        ("a+ b+", "as b+", "a- b+", "as b+", ["a"], []),  # Skipped.
        ("a+", "a+", "a-", "a+", ["a"], []),  # Its new form passes on the old code.
        ("a+", "a+", "a-", "a-", [], ["a"]),
        ("a[1]+", "a[2]+", "a[1]-", "a[2]-", [], ["a"]),  # A new expected value, so a new ID.
        ("a-", "a+ b+", "a+", "a- b-", [], []),
        ("a- b+", "a- b+", "a- b+", "a- b+", [], []),  # Red already, and left so.
        ("m.a+", "m.a+", "m!", "m!", [], ["m.a"]),  # The module follows a rename.
        ("m! b+", "b+", "m! b+", "b+", ["m"], []),
        ("m.a+", "n.a+", "m!", "n!", [], ["m.a"]),  # Its file moved with the code.
        ("t.m.a+ t.n.a+", "u.m.a+ u.n.a+", "t!", "u!", [], ["t.m.a", "t.n.a"]),  # Both moved.
        ("t.m.a+ t.n.a+", "u.n.a+", "t!", "u!", ["t.m.a"], ["t.n.a"]),  # Only one is still there.
        ("a-", "a+ b+", "a+ b-", "a-", ["b"], []),  # The runner stops at the first failure.
    ],
)
def test_weakened_or_changed(before, after, old_tests, new_tests, weakened, changed):
    before, after, old_tests, new_tests = map(run, (before, after, old_tests, new_tests))
    assert rules.edits(before, after, old_tests, new_tests, as_a_whole=False) == (weakened, changed)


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


def test_the_same_red_tests_with_another_exit_code_hide_a_new_failure():
    assert rules.regressions(run("a-"), replace(run("a-"), code=2)) == [rules.WHOLE]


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


@pytest.mark.parametrize(("text", "option"), [("may-change", "may-change"), ("unit only", None)])
def test_only_may_change_is_the_tests_option(text, option):
    task = parse_task(f"# Task: A\n\n- **Tests**: {text}\n\n## Goal\nB\n").document
    assert task.options.tests == option
    assert task.extra.fields == ({} if option else {"Tests": text})


def test_twenty_thousand_moved_tests_each_find_their_new_name():
    names = [f"m{n // 10}.test_{n % 10}" for n in range(20_000)]
    before, after = (run(" ".join(f"{top}.{name}+" for name in names)) for top in ("old", "new"))
    assert rules.moves(before, after) == {f"old.{name}": f"new.{name}" for name in names}


@pytest.mark.parametrize(
    ("other", "cause", "agree"),
    [
        ("a- b+", "wrong", True),
        ("a- b-", "wrong", False),
        ("a+ b+", "", False),
        ("a- b+", "no file", False),
    ],
)
def test_two_runs_agree_only_if_the_same_tests_fail_in_the_same_way(other, cause, agree):
    real, scratch = run("a- b+"), run(other)
    real.outcomes.causes["a"], scratch.outcomes.causes["a"] = "wrong", cause
    assert rules.agree(real, scratch) == agree
