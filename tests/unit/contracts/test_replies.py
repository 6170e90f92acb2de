"""The document in a chat's reply, as tables."""

import json

import pytest

from layered.contracts.discussion import read_reply
from layered.contracts.plans.finding import find_tasks
from layered.contracts.replies.reports import find_findings, find_report, is_no_review
from tests.unit.contracts.test_plans import CASES

VARIED = json.loads((CASES / "varied/expected.json").read_text())


def tasks(text):
    pieces = find_tasks(text.encode(), "reply", is_reply=True).pieces
    return [
        {
            "title": t.title,
            "priority": t.priority,
            "criteria": len(t.criteria),
            "commands": t.commands,
        }
        for t in (piece.task for piece in pieces)
    ]


def reading(name, text):
    if name.startswith("result"):
        report = find_report(text, "T-01").document
        counts = {key: len(getattr(report, key)) for key in ("problems", "outputs", "suggestions")}
        return {"status": report.status, **counts} if report.status else {"status": None}
    if name.startswith(("findings", "no-review")):
        return {"problems": None if is_no_review(text) else len(find_findings(text).problems)}
    if name.startswith("opinion"):
        said = read_reply(text)
        return {"position": said.position, "opinion": said.opinion, "confidence": said.confidence}
    return {"tasks": tasks(text)}


def year(priority="P1", criteria=1):
    commands = ["python test_dates.py"]
    return {
        "title": "修复年份解析",
        "priority": priority,
        "criteria": criteria,
        "commands": commands,
    }


README = {
    "title": "补充 README",
    "priority": "P1",
    "criteria": 1,
    "commands": ["test -f README.md"],
}
RIGHT = {
    "task-rendered": {"tasks": [year("P0")]},
    "only-questions": {"tasks": []},
    "goals-and-two-tasks": {"tasks": [year("P0", 2), README]},
    "result-rendered": {"status": "done", "problems": 1, "outputs": 1, "suggestions": 1},
    "result-names-a-function": {"status": "done", "problems": 0, "suggestions": 0},
    "result-after-narration": {"status": "partial", "problems": 1},
    "findings-as-headings": {"problems": 2},
    "findings-after-think": {"problems": 1},
    "no-review": {"problems": None},
    "opinion-as-table": {"position": "PostgreSQL", "opinion": "neutral", "confidence": 0.8},
    "opinion-with-notes": {"position": "PostgreSQL", "opinion": "disagree", "confidence": 0.95},
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_case(name):
    found = reading(name, (CASES / f"replies/{name}.md").read_text())
    assert {key: found[key] for key in RIGHT[name]} == RIGHT[name]


@pytest.mark.parametrize("name", ["task-after-think", "task-with-closing-offer", "state-and-task"])
def test_what_stands_around_a_task_is_no_part_of_it(name):
    (task,) = tasks((CASES / f"replies/{name}.md").read_text())
    assert (task["title"], task["criteria"]) == ("修复年份解析", 1)


@pytest.mark.parametrize("name", VARIED)
def test_varied_replies(name):
    wanted = VARIED[name] or {"status": None}
    if wanted.get("status", "") is None:
        wanted = {"status": None}
    assert reading(name, (CASES / "varied" / name).read_text()) == wanted


def test_two_reports_that_differ_are_a_conflict():
    report = "# Task result: x\n- **Status**: {}\n\n"
    parsed = find_report(report.format("done") + report.format("failed"), "T-1")
    assert parsed.document.status is None
    assert "two reports differ" in parsed.errors[-1].message


def test_what_is_fenced_may_be_a_quotation_so_it_is_named_and_not_taken():
    (piece,) = find_tasks((CASES / "varied/task-15.md").read_bytes(), "reply", is_reply=True).pieces
    assert [found.code for found in piece.diagnostics] == ["command_not_run"] * 2
    said = read_reply((CASES / "varied/opinion-04.md").read_text())
    assert (said.opinion, sorted(said.unreadable)) == (None, ["confidence", "opinion", "position"])
