"""The exam's decisions, as tables."""

import re

import pytest

from layered.checks.diffs import readable
from layered.checks.exam import marking, revising, showing
from layered.checks.exam.reply import Answer, GivenRow, read_answer
from layered.checks.proof.route import Files, follow
from layered.checks.proof.starts import start_for
from layered.contracts import exam
from layered.contracts.exam import Mark, Marks, Paper, Row
from layered.environment import CommandRun

OBJECT = '{"requirements": [{"quote": "a", "tests": [{"name": "t", "run": "true"}]}]}'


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
        ('{"requirements": [{"quote": "a", "tests": ["only a name"]}]}', False),
    ],
)
def test_a_reply_must_end_with_the_object(reply, is_read):
    assert isinstance(read_answer(reply), Answer) == is_read


@pytest.mark.parametrize(
    ("new", "old", "is_old", "result"),
    [
        ([0, 0], 1, False, "passed"),
        ([0, 0], 127, False, "passed"),
        ([0, 0], 0, False, "passes_before"),
        ([0, 1], 1, False, "flaky"),
        ([1, 0], 1, False, "flaky"),
        ([1, 1], 1, False, "failed"),
        ([None], 1, False, "failed"),
        ([139, 139], 1, False, "failed"),
        ([126, 126], 0, True, "failed"),
        ([127, 127], 127, False, "cannot_start"),
        ([0, 0], 0, True, "passed"),
        ([1, 1], 0, True, "failed"),
        ([1, 1], 1, True, "fails_before"),
        ([0, 0], 1, True, "fails_before"),
    ],
)
def test_a_pass_needs_its_control(new, old, is_old, result):
    runs = [CommandRun("t", code) for code in new]
    assert marking.mark_of(runs, CommandRun("t", old), is_old=is_old).result == result


ASKED = "# Task: Add `chunks`\n\nIt takes any\niterable."
ONE, TWO, OTHER = (exam.Test(name, f"run {name}") for name in ("one", "two", "other"))


def paper(row, *results, output=""):
    marks = {row.key_of(t): Mark(r, output) for t, r in zip(row.tests, results, strict=True)}
    return Paper("basis", ("judge",), (row,), marks=Marks("", marks))


@pytest.mark.parametrize(
    ("row", "results", "standing", "outcome"),
    [
        (Row("takes ANY iterable", (ONE, TWO)), ["passed", "passed"], "passed", "held"),
        (Row("add chunks", (ONE, TWO)), ["flaky", "failed"], "failed", "failed"),
        (Row("add chunks", (ONE, TWO)), ["passed", "passes_before"], "passes_before", "unknown"),
        (Row("is fast", (ONE,)), ["passed"], "not_quoted", "unknown"),
        (Row("any iterable", (ONE,), true_before="a.py:1"), ["passed"], "still_holds", "held"),
        (Row(None, (ONE,)), ["passed"], "still_holds", "held"),
        (Row("any iterable"), [], "no_finding", "unknown"),
        (Row("any iterable", met=False), [], "unmet", "failed"),
    ],
)
def test_where_a_row_stands(row, results, standing, outcome):
    (found,) = marking.marked(paper(row, *results), ASKED)
    assert (found.standing, found.outcome) == (standing, outcome)


@pytest.mark.parametrize(
    ("quotes", "is_covered"),
    [
        (["- [ ] `chunks` is in the README, with an example"], True),
        (["chunks is in the README", "with an example"], True),
        (["chunks is in the README"], False),
        ([], False),
    ],
)
def test_a_criterion_needs_a_row(quotes, is_covered):
    assert marking.covers(quotes, "`chunks` is in the README, with an example") == is_covered


QUOTE = "any iterable"


@pytest.mark.parametrize(
    ("result", "examiner", "offered", "left"),
    [
        pytest.param("cannot_start", "judge", GivenRow(QUOTE, [OTHER]), (OTHER, ""), id="mended"),
        pytest.param("cannot_start", "judge", GivenRow(QUOTE, met=True), (ONE, ""), id="only read"),
        pytest.param("failed", "judge", GivenRow(QUOTE, [OTHER]), (ONE, ""), id="a failure stays"),
        pytest.param("passes_before", "judge", GivenRow(QUOTE, [ONE], "a"), (ONE, ""), id="late"),
        pytest.param("passes_before", "other", GivenRow(QUOTE, [ONE], "a"), (ONE, "a"), id="first"),
    ],
)
def test_a_later_reply(result, examiner, offered, left):
    old = paper(Row(QUOTE, (ONE,)), result)
    (row,) = revising.revised(old, marking.marked(old), examiner, Answer([offered]), {}).rows
    assert (*row.tests, row.true_before) == left


@pytest.mark.parametrize(
    ("second", "output", "shown"),
    [
        (TWO, "  3 | @cases(7, -31)\n1 != 2", "1 != 2"),
        (TWO, "FAIL: two", ""),
        (exam.Test("2nd", ONE.run), "1 != 2", ""),
    ],
)
def test_output_that_could_give_the_second_test_away_is_not_shown(second, output, shown):
    sat = paper(Row(QUOTE, (ONE, second)), "failed", "failed", output=output)
    sat.sheets[""] = {"test_exam.py": exam.File(b"@cases(7, -31)\n")}
    assert [one.output for one in showing.shown_to_worker(sat, marking.marked(sat))] == [shown]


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


@pytest.mark.parametrize(("withdrawn", "rows_left"), [([], 1), (["one"], 0)])
def test_a_misquoted_row_whose_test_fails_stays_until_that_is_withdrawn(withdrawn, rows_left):
    old = paper(Row("is fast", (ONE,)), "failed")
    answer = Answer([], withdrawn=withdrawn)
    assert (
        len(revising.revised(old, marking.marked(old, ASKED), "judge", answer, {}).rows)
        == rows_left
    )
