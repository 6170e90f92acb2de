"""A night that nobody watches does not stall."""

import pytest

from tests.end_to_end.test_planning import ASKING, MET, planner
from tests.support import exams
from tests.support.project import DONE

WEEKLY = 'echo "You\'ve hit your weekly limit · resets in 144h"; exit 1'
ASKS = "echo 'Shall I continue with the next step?'; exit"


def test_with_no_terminal_the_recommendations_are_taken_and_the_morning_begins_with_them(project):
    planner(project, ASKING, MET)
    project.agent(f"{DONE}; echo; echo 'Assumption: Commas part the fields'")

    said = project("run", "Export", "--branch", "night")

    assert "a) CSV (recommended)" in said.stderr
    assert not project.journal("asked")
    assert "Assumed: Which format? → CSV\nAssumed: Dates are in UTC" in project.prompts()[0]
    for text in project("report").stdout, project("pr", "--dry-run").stdout:
        first = text.split("\n## ")[1]
        assert first.startswith("Assumed, and not confirmed\n- Which format? → CSV\n- Dates are")
        assert "Commas part the fields" in first


def test_a_worker_that_asks_and_gets_no_further_raises_a_request(project):
    project.agent(exams.in_turn("works", f"touch a; {ASKS}", f"touch b; {ASKS}", ASKS))
    project.add()
    project("run", "--unattended", code=3)
    assert exams.roles(project) == "work work work"
    assert [request["kind"] for request in project.json("inbox", "--json")] == ["question"]


@pytest.mark.parametrize("goal", [[], ["Export"]])
def test_a_run_does_not_wait_for_a_reset_beyond_its_time_cap(project, goal):
    project.agent(WEEKLY)
    project.configure(budget={"time": "8h"})
    if not goal:
        project.add()
    said = project("run", *goal, code=3).stdout
    assert "beyond the time cap. Then run `layered run`" in said
    assert len(project.journal("called")) == 1
