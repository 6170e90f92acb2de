"""Sending back, telling, reviewing, pausing, raising a cap, and a run's own branch."""

import signal

import pytest

from tests.end_to_end.test_planning import MET, planner, plans, task
from tests.end_to_end.test_undo import WAYS
from tests.support.project import DONE, wait_for

HELD = f"touch $NOTES/began; until test -f $NOTES/go; do sleep 0.03; done; {DONE}"


def began(project):
    wait_for((project.notes / "began").exists)


def go(project):
    (project.notes / "go").touch()


@pytest.mark.parametrize("way", ["in place", "landed"])
def test_redo_goes_on_from_the_work_and_is_checked_again(project, way):
    project.agent("""case "$PROMPT" in
        *"sends it back: break"*) rm work.txt; touch other;;
        *"sends it back: nothing"*) ;;
        *"sends it back: more"*) echo second >> work.txt;;
        *) echo first > work.txt;; esac; echo Status: done""")
    name = project.add("Write", "--check", "grep first work.txt", "--attempts", "1")
    project("run", *WAYS[way])
    project("redo", name, "more")
    project("run", *WAYS[way])
    assert "+first\n+second\n" in project("diff", name).stdout
    assert "+first" not in project("diff", name, "--attempt", "2").stdout

    project("redo", name, "nothing")
    project("run", *WAYS[way], code=1)
    assert project.result(name)["options"]["reason"] == "no_change"

    project("redo", name, "break")
    project("run", *WAYS[way], code=1)
    assert project.result(name)["options"]["reason"] == "check_failed"


@pytest.mark.parametrize("moment", ["working", "checking"])
def test_a_note_comes_before_the_verdict_and_costs_no_attempt(project, moment):
    project.agent(HELD if moment == "working" else DONE)
    check = "test ! -f work.txt || { " + HELD.partition("; echo")[0] + "; }"
    name = project.add("Write", "--attempts", "1", "--check", check)
    run = project.start("run")
    began(project)
    project("tell", name, "use tabs")
    go(project)
    project.finish(run)

    assert ["use tabs" in prompt for prompt in project.prompts()] == [False, True]
    kinds = [line["type"] for line in project.journal() if line["type"] in ("heard", "verdict")]
    assert (kinds, project.result(name)["options"]["attempt"]) == (["heard", "verdict"], 1)
    assert "has reached the agent" in project("log", name).stdout
    assert "layered redo" in project("tell", name, "late", code=1).stderr


def test_a_note_outlives_a_kill_and_reaches_a_chat(project):
    project.agent(HELD)
    name = project.add()
    run = project.start("run")
    began(project)
    project("tell", name, "use tabs")
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert project("handoff").stdout.endswith("The guardian adds:\n\nuse tabs\n")


def test_the_planner_is_told_and_one_goal_is_reported(project):
    planner(project, task("csv") + "Goals: open", MET, task("json") + "Goals: open", MET)
    project("tell", "--planner", "small steps")
    project("run", "Export CSV")
    project("run", "Export JSON")
    first, second = project.states()
    assert ["small steps" in text for text in plans(project)] == [True, True, False, False]
    report = project("report", "--goal", "csv").stdout
    assert ("[x] Export CSV" in report, first in report, second in report) == (True, True, False)
    assert f" work {first}\n+work {second}" in project("diff", "--goal").stdout


def test_pause_lets_a_task_end_and_resume_goes_on(project):
    project.agent(HELD)
    first, second = project.add(), project.add()
    run = project.start("run")
    began(project)
    project("pause")
    go(project)
    project.wait_until_settled()
    assert project.json("status", "--json")["next"] == "layered resume"
    assert project.states() == {first: "done", second: "queued"}
    project("resume")
    project.finish(run)

    project("pause"), project.add()
    assert "Paused" in project("run", code=3).stdout


def test_a_running_strategist_takes_a_new_cap_and_a_goal(project):
    planner(project, task("csv") + "Goals: open", MET, budget={"calls": 1})
    project.start("run", "--watch")
    project.wait_for_executors()
    assert "takes the goal up" in project("run", "Export").stdout
    wait_for(lambda: project.json("status", "--json")["next"] == "layered budget")
    project("budget", "--usd", "nan", code=2)
    assert "caps: 5 agent calls" in project("budget", "--calls", "5").stdout
    wait_for(lambda: project.journal("achieved"))


def test_serve_starts_nothing_after_an_interrupted_run(project, server):
    project.agent(HELD)
    name = project.add()
    run = project.start("run", "--branch", "night")
    began(project)
    server.start()
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    wait_for(lambda: server("/state")["paused"])
    assert (project.states(), len(project.prompts())) == ({name: "queued"}, 1)
    go(project)
    server("/resume", {})
    server.wait(name, "completed")
    assert name in project.git("show", "night:work.txt")


def test_a_branch_gets_one_commit_a_task_and_the_checkout_stays(project):
    planner(project, task("a") + task("b") + task("c", After="a") + "Goals: open", MET)
    project.agent('touch $LAYERED_TASK_ID; echo "Status: done"')
    project.configure(branch="night/{goal}", checks={"final": ["test $(ls | grep -c T-) = 3"]})
    project.commit()
    project.write("README.md", "mine\n")
    project("run", "Add CSV export!", "--jobs", 3)
    subjects = project.git("log", "--format=%s", "main..night/add-csv-export").split()
    assert sorted(subjects) == ["a", "b", "c"]
    assert project.git("status", "--porcelain", "--branch") == "## main\n M README.md\n"


@pytest.mark.parametrize(("there", "asked"), [("night", "night/late"), ("night/late", "night")])
def test_a_branch_that_git_has_no_room_for_is_refused_before_any_call(project, there, asked):
    project.agent(DONE)
    project.add()
    project.git("branch", there)
    assert f"a branch {asked} beside {there}" in project("run", "--branch", asked, code=2).stderr
    assert project.prompts() == []


def test_the_api_acts_as_the_commands_do(project, server):
    project.agent(DONE)
    server.start()
    name = server.create()
    server.wait(name, "completed")
    server("/pause", {})
    assert [row["id"] for row in server("/review")] == [name]
    server(f"/tasks/{name}/keep", {})
    assert server("/review") == []
    server(f"/tasks/{name}/redo", {"text": "again"})
    server(f"/tasks/{name}/tell", {"text": "and well"})
    assert server("/budget", {"calls": 9})["caps"]["calls"] == 9
    server("/resume", {})
    server.wait(name, "completed")
    assert ("again" in project.prompts()[1], "and well" in project.prompts()[1]) == (True, True)
    assert server(f"/tasks/{name}/undo", {"reason": "no"})["files"] == ["work.txt"]
    assert server(f"/tasks/{name}")["error"] == "undone: no"


@pytest.mark.parametrize(("calls", "kept"), [(5, 5), (500, 200)])
def test_a_new_goal_keeps_only_a_tighter_cap(project, calls, kept):
    planner(project, MET)
    project("budget", "--calls", calls), project("pause")
    assert f"Caps: {kept} agent calls" in project("run", "Export", code=3).stderr
