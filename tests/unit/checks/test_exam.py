"""The exam's decisions, as tables."""

import re

import pytest

from layered.checks import syntax
from layered.checks.diffs import readable
from layered.checks.exam.hall import Marks
from layered.checks.exam.marking import fault_of
from layered.checks.exam.reply import Answer, read_answer
from layered.checks.proof.route import Files, follow
from layered.checks.proof.starts import start_for
from layered.checks.review import read_objections
from layered.contracts.exam import Requirement

OBJECT = '{"requirements": [{"quote": "a", "tests": ["t"]}]}'


@pytest.mark.parametrize(
    ("reply", "is_read"),
    [
        (OBJECT, True),
        (f"I looked.\n```json\n{OBJECT}\n```\n", True),
        (f'An example is {{"a": 1}}. Mine:\n{OBJECT}', True),
        (f"{OBJECT}\nBut on second thought, no.", False),
        ('{"requirements": "all met"}', False),
        ('{"objections": []}', False),
        (OBJECT[:-3], False),
    ],
)
def test_a_reply_must_end_with_the_object(reply, is_read):
    assert isinstance(read_answer(reply), Answer) == is_read


@pytest.mark.parametrize(
    ("quote", "now", "before", "output", "fault"),
    [
        ("takes ANY iterable", "failed", None, "", ""),
        ("add chunks", "passed", None, "", ""),
        ("is fast", "passed", None, "", "not_quoted"),
        ("any iterable", None, None, "", "no_such_test"),
        ("any iterable", "skipped", None, "", "no_such_test"),
        ("any iterable", "unloaded", None, "cannot import name 'chunks'", ""),
        ("any iterable", "unloaded", None, "cannot import name 'helper'", "not_loaded"),
        (None, "failed", "passed", "", ""),
        (None, "passed", "failed", "", "fails_before"),
    ],
)
def test_which_rows_count(quote, now, before, output, fault):
    asked = "# Task: Add `chunks`\n\nIt takes any\niterable."
    marks = (Marks({"t": mark} if mark else {}, output) for mark in (now, before))
    assert fault_of(Requirement(quote, ["t"]), asked, *marks) == fault


@pytest.mark.parametrize(
    ("check", "file", "command"),
    [
        ("uv run pytest -x -k slow tests", "tests/test_a.py", "uv run pytest -q tests/test_a.py"),
        ("cd api && pytest -c a.ini", "api/test_a.py", "cd api && pytest -c a.ini -q test_a.py"),
        ("go test -race ./...", "a/b_test.go", "go test ./a"),
        ("cargo test --workspace", "tests/exam.rs", "cargo test --workspace --test exam"),
    ],
)
def test_one_file_is_run_as_the_checks_start_the_runner(check, file, command):
    starts = follow(check, ".", Files({}.get, list)).starts
    assert start_for(file, starts).command(file, ".") == command


def test_lock_files_are_only_named_and_source_comes_first():
    sizes = {"a.lock": 9000, "docs.md": 2, "package-lock.json": 9000, "test_a.py": 2, "z.py": 2}
    shown = readable(
        "".join(f"diff --git a/{n} b/{n}\n" + "+a line\n" * size for n, size in sizes.items())
    )
    assert re.findall(r"git a/(\S+)", shown) == ["z.py", "test_a.py", "docs.md"]
    assert shown.endswith("not shown: a.lock, package-lock.json\n")


@pytest.mark.parametrize(
    ("path", "source", "left"),
    [
        ("a.py", "def a(): pass\n@mark\ndef b(): pass\n", "def a(): pass\n"),
        ("a.ts", "it('a', () => {});\nit('b', async () => {});\n", "it('a', () => {});\n"),
        ("a.go", "package a\nfunc b() {}\n", "package a\n"),
        ("a.rs", "fn a() {}\n#[test]\nfn b() {}\n", "fn a() {}\n"),
    ],
)
def test_one_test_can_be_taken_out(path, source, left):
    assert syntax.without(path, source.encode(), {"b"}).decode() == left


@pytest.mark.parametrize(
    ("line", "objections"),
    [
        ("Objection: Nothing calls the new function.", ["Nothing calls the new function."]),
        ("Objection:\n- It is slow\n- It is wrong", ["It is slow", "It is wrong"]),
        ("Objections: (none)", []),
        ("No objections.", []),
        ("异议：无", []),
        ("However, I would not merge this.", None),
        ("Objection: none, but it drops the last row", None),
    ],
)
def test_a_plain_review_that_is_not_clear_is_asked_again(line, objections):
    assert read_objections(f"1: pass - seen\n{line}", 1) == objections
