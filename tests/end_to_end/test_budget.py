"""Budgets and usage limits."""

import json
from datetime import datetime

import pytest

from tests.support.project import DONE, wait_for

LIMIT = "You've hit your limit · resets 5pm (Europe/Vilnius)"


def priced(project, name, text):
    result = {"type": "result", "subtype": "success", "result": text, "total_cost_usd": 0.4}
    script = 'read line; echo x >> $NOTES/calls; test $LAYERED_ROLE = work && date +%N >> w; printf "%s\\n" "$0"'
    project.settings["agents"][name] = {
        "kind": "claude",
        "command": ["sh", "-c", script, json.dumps(result)],
    }
    project.configure()


def test_dollars_count_a_discussion_and_hold_across_a_restart(project):
    for name in "ab":
        priced(project, name, "Status: done\nPosition: X\nOpinion: neutral\nConfidence: 1")
    project.configure(budget={"usd": 1})
    project.add("Choose", "--type", "discussion")
    for number in range(5):
        project.add(f"Task {number}")

    assert "layered budget --reset" in project("run", code=3).stdout
    project("run", code=3)
    project("collab", "Why?", code=3)

    assert project.note("calls").count("x") == 3
    assert project.json("budget", "--json")["spent"]["usd"] == 1.2
    project("budget", "--reset", code=2, LAYERED_ROLE="work")
    project("budget", "--reset")
    project("run", code=3)
    assert list(project.states().values()).count("done") == 5


@pytest.mark.parametrize(
    ("caps", "done"), [({"calls": 2}, 2), ({"tasks": 2}, 2), ({"calls": 0}, 0)]
)
def test_parallel_lanes_never_pass_a_cap(project, caps, done):
    project.agent("echo x > $LAYERED_TASK_ID; echo Status: done")
    project.configure(budget=caps)
    for number in range(4):
        project.add(f"Task {number}")

    project("run", "--jobs", "3", code=3)

    assert len(project.prompts()) == list(project.states().values()).count("done") == done


def test_time_is_a_cap_and_unknown_cost_shows_as_unknown(project):
    project.agent(f"sleep 1.2; {DONE}")
    project.configure(budget={"time": "1s"})
    project.add("One"), project.add("Two")

    assert "cost unknown" in project("run", code=3).stdout

    assert list(project.states().values()) == ["done", "queued"]
    assert "| unknown |" in project("report").stdout


@pytest.mark.parametrize("code", [0, 1])
def test_a_limit_spends_no_attempt_and_the_agent_rests(project, code):
    project.agent(
        f'mkdir $NOTES/once 2>/dev/null && {{ echo "Rate limit reached. Try again in 3s"; exit {code}; }}; {DONE}'
    )
    task = project.add("Work", "--attempts", "1")

    assert "rests until" in project("run").stderr

    rested, second = project.journal("rested")[0], project.journal("called")[1]
    assert datetime.fromisoformat(second["ts"]).timestamp() >= rested["until"]
    assert project.result(task)["options"]["attempt"] == 1


def test_the_fallback_takes_over_and_status_says_until_when(project):
    project.agent('echo "You\'ve hit your limit · resets in 2h"')
    project.agent(DONE, "spare")
    project.configure(fallback="spare")
    project.add("One"), project.add("Two")

    project("run")

    assert [line["agent"] for line in project.journal("called")] == ["mine", "spare", "spare"]
    assert "mine hit a limit, and rests until" in project("status").stdout


def test_an_unknown_reset_is_probed(project):
    project.agent("echo 'Error: 429 Too Many Requests' >&2; exit 1")
    task = project.add()
    project.start("run")

    (rested,) = wait_for(lambda: project.journal("released") and project.journal("rested"))

    assert rested["until"] - datetime.fromisoformat(rested["ts"]).timestamp() == pytest.approx(
        10, abs=2
    )
    assert project.states() == {task: "queued"}
