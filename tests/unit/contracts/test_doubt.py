"""Every line of a reply is used or shown as left out, and doubt is a question."""

from pathlib import Path

import pytest

from layered.contracts import discussion
from layered.contracts.plans.finding import find_tasks
from layered.contracts.reader import parse_task
from layered.contracts.replies.changes import applied, split_change
from layered.contracts.replies.reports import find_findings, read_reply
from layered.errors import InvalidError, NeedsGuardian

CASES = Path(__file__).parents[2] / "cases"


def tasks_in(name, **options):
    return find_tasks((CASES / f"replies/{name}.md").read_bytes(), "r", is_reply=True, **options)


def report_in(name):
    return read_reply((CASES / f"replies/{name}.md").read_text(), "T1")[0]


def test_two_versions_are_a_question():
    with pytest.raises(NeedsGuardian, match=r"草稿.*正式"):
        tasks_in("draft-then-rewrite")
    found = tasks_in("draft-then-rewrite", choose=lambda names: 1)
    assert [piece.task.commands for piece in found.pieces] == [["true"]]
    assert [one.line for one in found.left_out] == [1, 5]


def test_a_reply_that_is_cut_off_or_only_asks_holds_no_task():
    with pytest.raises(InvalidError, match="cut off"):
        tasks_in("task-cut-off")
    assert tasks_in("question-with-boxes").pieces == []


def test_reasons_below_a_task_are_left_out():
    found = tasks_in("task-then-reasons")
    assert len(found.pieces[0].task.criteria) == 1
    assert "为什么先做这个" in str(found.left_out[0])


def test_a_correction_takes_the_status_away_and_is_kept():
    parsed = report_in("result-then-correction")
    assert (parsed.document.status, parsed.errors[0].line) == (None, 5)
    assert "文档没做" in parsed.document.extra.sections[-1].text


def test_a_table_label_and_a_status_with_parts():
    assert len(report_in("result-with-table-label").document.problems) == 1
    assert report_in("status-with-parts").document.status == "partial"


@pytest.mark.parametrize(
    ("row", "count"),
    [
        ("No major issues found in auth.py", 0),
        ("auth.py 未发现明显问题", 0),
        ("No problems were encountered during this task.", 0),
        ("本次没有遇到问题", 0),
        ("No problems in a.py except the leak", 1),
        ("No check of the token", 1),
        ("No problems in a.py, but b.py leaks", 1),
    ],
)
def test_a_row_that_says_no_problems(row, count):
    text = f"## Problems found\n| Problem | Severity |\n|---|---|\n| {row} | low |\n"
    assert len(find_findings(text).problems) == count


@pytest.mark.parametrize("typed", ["`￥ make test`", "·$ make test·", "￥ make test"])
def test_an_input_methods_signs_get_a_hint(typed):
    found = parse_task(f"# 任务: 甲\n## 完成标准\n- [ ] 通过: {typed}\n").diagnostics
    assert "write `$ make test` among the criteria" in [one.fix for one in found]


def test_a_gsd_plan():
    found = find_tasks((CASES / "plans/gsd-plan.md").read_bytes(), "p")
    first, manual, second = found.pieces
    assert (first.task.title, first.task.commands) == ("Task 1: Parse dates", ["pytest -q a.py"])
    assert (second.after, second.task.commands) == ([manual], ["npm test", "npm run build"])
    assert "a < b" in first.task.goal
    assert (manual.task.mode, manual.after) == ("manual", [first])


def test_a_bmad_story():
    first, second = find_tasks((CASES / "plans/bmad-story.md").read_bytes(), "p").pieces
    texts = [[one.text for one in piece.task.criteria] for piece in (first, second)]
    assert texts == [["Dates parse", "Bad dates are refused"], ["It is listed", "It is fast"]]
    assert (second.after, "Write the parser" in first.task.goal) == ([first], True)


def hunks(*rows):
    return "\n".join(["```diff", "--- a/f", "+++ b/f", *rows, "```"])


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        (hunks("@@ -90 +90 @@", " a", "-b", "+B"), "a\nb\nc\n", "a\nB\nc\n"),
        (hunks("@@", " a", "", "+x"), "a\r\n\r\nc\r\n", "a\r\n\r\nx\r\nc\r\n"),
        (hunks("@@", "-c", "+C", "@@", "-a", "+A"), "a\nb\nc\n", "A\nb\nC\n"),
        (hunks("@@ -3 +3 @@", "-a", "+A"), "a\nb\na\n", "a\nb\nA\n"),
        (hunks("@@ -9 +9 @@", "-a", "+A"), "a\nb\na\n", "several places"),
        (hunks("@@ -0,0 +1 @@", "+x"), "a\n", "several places"),
        (hunks("@@", "-z"), "a\n", "are not in f"),
        ("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+A\n\nThat is all.", "a\n", "A\n"),
        ("**File: `f`**\n\n````md\n```\nx\n```\n````", "a\n", "```\nx\n```\n"),
        ("文件：f\n```\na\n# 其余代码保持不变\n```", "a\nb\n", "is not whole"),
        (f"<think>\n{hunks('@@', '-a')}\n</think>\nFile: f\n```\nb\n```", "a\n", "b\n"),
    ],
)
def test_a_change_goes_by_its_context(reply, old, new):
    def apply():
        (change,), _ = split_change(reply)
        return applied(change, old)

    if new.endswith("\n"):
        assert apply() == new
    else:
        with pytest.raises(InvalidError, match=new):
            apply()


TASK = "# Task: {}\n## Completion criteria\n- [ ] `$ true`\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"Option A:\n```md\n{TASK.format('a')}```\nOption B:\n```md\n{TASK.format('b')}```\n",
        f"```md\n{TASK.format('a')}```\nOne correction: run `false` instead.\n",
    ],
)
def test_a_choice_or_a_correction_is_doubt(reply):
    with pytest.raises(NeedsGuardian):
        find_tasks(reply.encode(), "r", is_reply=True)


@pytest.mark.parametrize(
    ("end", "status"),
    [
        ("## Next steps\n- More\n\nActually, treat this as partial.", None),
        ("## Next steps\n- More\n\n> ⚠️ No file was really changed.", None),
        ("\n---\n\nTwo of my tests still fail.", None),
        ("## Next steps\n- Add partial refunds", "done"),
        ("\nA partial refund now works too.", "done"),
    ],
)
def test_only_words_below_the_form_take_done_back(end, status):
    text = f"# Task result: a\nStatus: done\n## Summary\nIt works.\n{end}\n"
    assert read_reply(text, "T1")[0].document.status == status


def test_a_wrapped_position_and_a_rough_confidence():
    stated = discussion.read_reply("Position: SSE,\nwith polling\nOpinion: agree\nConfidence: ~70%")
    assert (stated.position, stated.confidence) == ("SSE, with polling", 0.7)


def test_a_summary_that_admits_a_failure_is_a_high_problem():
    text = "Status: done\n\nI could not get the flag to work."
    assert [row.severity for row in read_reply(text, "T1")[0].document.problems] == ["high"]
