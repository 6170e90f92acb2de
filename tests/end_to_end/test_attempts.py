"""Retries, review, timeouts and agents that cannot work."""

import pytest

from tests.support.exams import reads
from tests.support.project import DONE, wait_for


def test_a_failed_check_comes_back_with_its_output_and_the_task(project):
    project.agent('echo "$LAYERED_ATTEMPT" > work.txt; echo Status: done')
    task = project.add("Count up", "--check", "grep -x 3 work.txt || ! echo saw-$(cat work.txt)")

    project("run")

    assert project.result(task)["options"]["attempt"] == 3
    assert "saw-2" in project.prompts()[2]
    assert "# Task: Count up" in project.prompts()[2]


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        pytest.param("echo same > work.txt; echo Status: done", 2, id="no-change-ends-early"),
        pytest.param("echo more >> work.txt; echo Status: done", 4, id="changes-use-all-attempts"),
    ],
)
def test_attempts_are_bounded(project, script, calls):
    project.agent(script)
    project.add("Try", "--check", "echo took 0.$RANDOM s; false", "--attempts", "4")

    project("run", code=1)

    assert len(project.prompts()) == calls


def test_the_reviewer_judges_prose_criteria_and_its_objection_goes_back(project):
    project.agent('echo "$LAYERED_ATTEMPT" > work.txt; echo Status: done')
    project.agent(
        'echo "$LAYERED_ROLE $LAYERED_READ_ONLY" > $NOTES/role; if grep -q 2 work.txt\n'
        f"then {reads('the number is even', True, 'it is even')}"
        f"else {reads('the number is even', False, 'too odd')}fi",
        name="critic",
    )
    project.configure(reviewer="critic")
    task = project.add("Write", "--criterion", "the number is even", "--check", "true")

    project("run")

    rows = [(row["verdict"], row["evidence"]) for row in project.result(task)["verification"]]
    assert rows == [("reviewed", "it is even"), ("checked", "exit 0")]
    assert "too odd" in project.prompts()[2]
    assert project.note("role") == "review 1\n"


@pytest.mark.parametrize(
    "script", ['printf "%s" "$PROMPT"', reads("neat") + "exit 1", reads("neat", None)]
)
def test_a_review_that_says_nothing_is_not_a_pass(project, script):
    project.agent(f"test $LAYERED_ROLE = review || {{ {DONE}; }}")
    project.agent(script, name="critic")
    project.configure(reviewer="critic")
    task = project.add("Write", "--criterion", "neat")

    project("run", code=1)

    assert project.states() == {task: "partial"}
    assert project.result(task)["options"]["reason"] == "not_reviewed"


def test_a_slow_check_asks_and_spends_no_attempt(project):
    project.configure(check_timeout="300ms")
    project.agent()
    task = project.add("Slow", "--check", "test -f $NOTES/fast || sleep 60")

    project("run", code=3)
    assert project.request()["kind"] == "check_timeout"
    (project.notes / "fast").touch()
    project.configure(check_timeout="1m")
    project("answer", "R-1", "retry")
    project("run")

    assert project.result(task)["options"]["attempt"] == 1
    assert len(project.prompts()) == 1


def test_a_slow_check_can_be_counted_as_failed(project):
    project.configure(check_timeout="200ms")
    task = project.add("Slow", "--type", "verify", "--check", "sleep 60")
    project("run", code=3)

    project("answer", "R-1", "fail")
    project("run", code=1)

    assert "timed out" in project.result(task)["verification"][0]["evidence"]


def test_waiting_for_the_guardian_does_not_count_against_the_timeout(project):
    project.agent('layered ask "Colour?" --option red --option blue > work.txt; echo Status: done')
    task = project.add("Paint", "--check", "grep -x blue work.txt", "--timeout", "4s")
    run = project.start("run")
    request = project.request()
    project.finish(project.start("4.5", program="sleep"))

    project("answer", request["id"], "blue")

    project.finish(run)
    assert (request["task"], project.result(task)["options"]["attempt"]) == (task, 1)


def test_a_parked_ask_gets_its_answer_when_the_task_goes_on(project):
    project.configure(park_after="100ms")
    project.agent('layered ask "Colour?" > work.txt; echo Status: done')
    project.add("Paint", "--check", "grep -x teal work.txt")
    project("run", code=3)

    project("answer", "R-1", "teal")

    assert "1 done and proven" in project("run").stdout


def test_an_agent_that_cannot_start_pauses_only_its_own_tasks(project):
    project.settings["agents"]["gone"] = {"kind": "claude"}
    project.agent()
    tasks = [project.add("One"), project.add("Two"), project.add("Three", "--agent", "mine")]

    run = project("run", code=3)

    assert "claude was not found" in run.stderr
    assert "fix: install it" in run.stderr
    assert [project.states()[task] for task in tasks] == ["waiting", "queued", "done"]


def test_an_agent_that_never_answers_its_handshake_pauses_the_run(project):
    project.configure(
        start_timeout="300ms", agents={"mute": {"kind": "acp", "command": ["sleep", "60"]}}
    )
    project.add()

    assert "did not start" in project("run", code=3).stderr


def test_with_no_agent_the_run_says_how_to_set_one_up(project):
    project.add()

    assert "no agent is set up" in project("run", code=3).stderr


def test_the_same_launch_failure_does_not_fail_the_whole_queue(project):
    project.agent("echo 'usage: agent [--flag]' >&2; exit 2")
    for number in range(8):
        project.add(f"Task {number}")

    run = project("run", code=3)

    assert "usage: agent [--flag]" in project.request()["message"]
    assert list(project.states().values()) == ["failed"] * 2 + ["waiting"] + ["queued"] * 5
    assert "2 failed, 1 waiting, 5 queued" in run.stdout


def test_an_agent_can_be_started_from_inside_claude_code(project):
    project.agent(f'test -n "$CLAUDECODE" && exit 1; {DONE}')
    project.add()

    assert "done" in project("run", CLAUDECODE="1").stdout


def test_layered_inside_layered_is_bounded(project):
    project.agent(f'echo "$LAYERED_DEPTH" > $NOTES/depth; {DONE}')
    project.add()

    project("run", LAYERED_DEPTH="2")

    assert project.note("depth") == "3\n"
    assert "levels deep" in project("run", code=2, LAYERED_DEPTH="3").stderr


def test_watch_takes_up_tasks_as_they_are_added(project):
    project.agent()
    project.start("run", "--watch")
    project.wait_for_executors()

    task = project.add()

    wait_for(lambda: task in [row["id"] for row in project.state_file()["completed"]])
