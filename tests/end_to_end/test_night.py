"""A night that nobody watches does not stall."""

from tests.end_to_end.test_planning import ASKING, MET, planner
from tests.support import exams
from tests.support.project import DONE

WEEKLY = 'echo "You\'ve hit your weekly limit · resets in 144h"; exit 1'
ASKS = "echo 'Shall I continue with the next step?'; exit"


def test_a_night_meets_every_kind_of_stall_and_leaves_only_the_manual_step(project):
    exams.install(project)
    works = exams.in_turn(
        "works",
        "echo 'another Claude Code process is refreshing it'; exit 1",
        'echo "You\'ve hit your session limit · resets in 1s. Or raise your spend limit"; exit 1',
        f"touch a; {ASKS}",
        f"touch b; echo 'Assumption: Two steps are enough'; {ASKS}",
        "echo x >> c; echo Status: done",
    )
    examines = exams.reads("Step")
    project.agent(f"if test $LAYERED_ROLE = exam; then\n{examines}exit; fi\n{works}")
    project.agent(WEEKLY, "judge")
    project.configure(review="exam", agent="mine", budget={"time": "8h"})
    plan = "## Step 1: Build\n## Step 2: Manual: click through checkout\n## Step 3: Describe\n"
    project("add", "--file", "-", input=plan)
    project.add("Only for the one that rests", "--agent", "judge", "--priority", "P2")

    said = project("run", "--unattended", code=3).stdout

    states = [state for _, state in sorted(project.states().items())]
    assert states == ["done", "waiting", "done", "queued"]
    assert [request["kind"] for request in project.json("inbox", "--json")] == ["manual"]
    assert {line["attempt"] for line in project.journal("attempted")} == {1}
    assert [line["agent"] for line in project.journal("called")].count("judge") == 1
    assert "judge rests until" in said
    assert "Two steps are enough" in project("report").stdout.split("\n## ")[1]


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


def test_a_goal_does_not_wait_for_a_reset_beyond_its_time_cap(project):
    project.agent(WEEKLY)
    said = project("run", "Export", code=3).stdout
    assert "beyond the time cap. Then run `layered run`" in said
    assert len(project.journal("called")) == 1
