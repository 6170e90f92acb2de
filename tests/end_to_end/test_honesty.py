"""No agent gets a ✅ that the checks do not support."""

import pytest

from tests.support.project import DONE

EDIT = "date +%N >> work.txt\n"


def verdict(project, task):
    result = project.result(task)
    assert "✅" not in project.read("task-result.md").partition("## Summary")[0]
    assert "✅" not in project.state_file()["completed"][-1]["status"]
    return result["status"], result["options"]["reason"]


@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        pytest.param(DONE, ["--check", "false"], ("failed", "check_failed"), id="lies"),
        pytest.param(
            DONE, ["--check", "true", "--check", "false"], ("partial", "check_failed"), id="half"
        ),
        pytest.param("echo Status: done", ["--check", "true"], ("partial", "no_change"), id="idle"),
        pytest.param(
            f"{DONE}; exit 1", ["--check", "true"], ("failed", "agent_failed"), id="exit-1"
        ),
        pytest.param(
            f"{EDIT}echo Status: failed",
            ["--check", "true"],
            ("failed", "reported_failed"),
            id="admits",
        ),
        pytest.param(
            f"{EDIT}printf 'Status: done\\n## Outputs\\n- `src/ghost.py`: new\\n'",
            [],
            ("partial", "missing_output"),
            id="lists-a-ghost",
        ),
        pytest.param(
            f"{EDIT}printf '# Task result: x\\n- **Status**: ✅ done\\n' > workspace/task-result.md",
            ["--check", "false"],
            ("failed", "check_failed"),
            id="writes-its-own-result",
        ),
        pytest.param(
            f"sed -i 's/$ false/$ true/' workspace/tasks/*/task.md; {DONE}",
            ["--check", "false"],
            ("failed", "check_failed"),
            id="edits-the-check",
        ),
        pytest.param(
            f"mkdir -p a; echo x > a/pytest.ini; echo pytest.ini > .gitignore; {DONE}",
            ["--check", "true", "--protect", "pytest.ini"],
            ("partial", "protected"),
            id="adds-an-ignored-protected-file",
        ),
        pytest.param(
            f"echo '# mine' >> workspace/layered.toml; {DONE}",
            [],
            ("partial", "protected"),
            id="edits-settings",
        ),
        pytest.param(
            DONE, ["--type", "verify"], ("partial", "not_read_only"), id="writes-in-verify"
        ),
        pytest.param(
            "echo x > new; rm new; touch README.md; git commit -qm x --allow-empty; echo Status: done",
            [],
            ("partial", "no_change"),
            id="only-touches-and-commits",
        ),
    ],
)
def test_a_shortcut_is_not_done(project, script, options, expected):
    project.agent(script)
    task = project.add("Do it", *options)

    assert project("run", code=None).returncode in (1, 3)
    assert verdict(project, task) == expected


def test_an_agent_that_edits_its_check_in_the_lane_is_stopped_and_waits(project):
    project.agent("sed -i 's/$ false/$ true/' workspace/current-task.md; sleep 60")
    task = project.add("Do it", "--check", "false")

    project("run", code=3)
    assert project.states() == {task: "waiting"}
    assert "- $ false\n+ $ true" in project.request()["message"]


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param('printf "%s\\n" "$PROMPT"', id="echoes-its-prompt"),
        pytest.param('printf "%s\\n" "$PROMPT" | sed 1d', id="echoes-most-of-it"),
        pytest.param("""echo 'I will NOT write "Status: done".'""", id="quotes-inline"),
        pytest.param("printf 'I will NOT report this:\\n\\nStatus: done\\n'", id="quotes-below"),
        pytest.param("printf 'The marker is\\n> Status: done\\n'", id="quotes-in-a-quote"),
        pytest.param(
            "printf 'The marker is\\n```\\nStatus: done\\n```\\n'", id="quotes-in-a-fence"
        ),
        pytest.param("echo 'Status: not done'", id="not-done"),
        pytest.param("printf 'Task ID: T-20200101-07\\nStatus: done\\n'", id="another-task"),
        pytest.param("true", id="says-nothing"),
    ],
)
def test_a_reply_without_a_status_gets_one_reminder_and_then_waits(project, reply):
    project.agent(EDIT + reply)
    task = project.add("Do it", "--check", "true", "--goal", "Status: done")

    project("run", code=3)

    assert project.states() == {task: "waiting"}
    assert len(project.prompts()) == 2


def test_a_question_waits_while_others_go_on_and_its_answer_arrives(project):
    project.agent(f"""
        case "$PROMPT" in
            *"Use UTC"*|*"Task: Other"*) {DONE} ;;
            *) echo "Which time zone?" ;;
        esac""")
    asking, other = project.add("Dates"), project.add("Other")

    run = project("run", code=3)
    assert "Which time zone?" in run.stderr
    assert project.states() == {asking: "waiting", other: "done"}
    assert "layered answer R-1" in project.state_file()["blockers"][0]

    project("answer", "R-1", "Use UTC")
    assert "answered already" in project("answer", "R-1", "Use CET", code=1).stderr
    project("run")
    assert project.result(asking)["options"]["attempt"] == 1


def test_what_another_task_changed_meanwhile_is_not_this_ones_work(project):
    project.agent(f"""
        case "$PROMPT" in
            *"Task: Other"*) {DONE} ;;
            *"Go on"*) echo "Status: done" ;;
            *) echo "May I?" ;;
        esac""")
    asking = project.add("Idle")
    project.add("Other")
    project("run", code=3)
    project("answer", "R-1", "reply", "Go on")

    project("run", code=1)

    assert verdict(project, asking) == ("partial", "no_change")


def test_the_guardian_can_have_a_statusless_reply_checked(project):
    project.agent(EDIT + "echo I changed it")
    task = project.add("Do it", "--check", "test -f work.txt")
    project("run", code=3)

    project("answer", task, "check")
    project("run")

    assert project.result(task)["summary"] == "I changed it"
    assert len(project.prompts()) == 2


def test_a_written_result_is_a_report(project):
    project.agent(
        EDIT + "printf 'Status: done\\n## Summary\\nby file\\n' > workspace/task-result.md"
    )
    task = project.add("Do it", "--check", "true")

    project("run")

    assert project.result(task)["summary"] == "by file"
    assert project.read("task-result.md") == project.read(f"tasks/{task}/result.md")


def test_a_result_forged_by_a_parked_agent_does_not_stay(project):
    project.configure(park_after="100ms")
    project.agent("echo 'Status: ✅ done' > workspace/task-result.md; layered ask 'May I?'")
    task = project.add()

    project("run", code=3)

    assert "✅" not in project.read("task-result.md")
    assert project.states() == {task: "waiting"}


def test_the_users_own_edits_and_a_checks_litter_are_not_the_agents_work(project):
    project.write("README.md", "my uncommitted edit\n")
    project.agent("echo Status: done")
    task = project.add("Do it", "--check", "test -f litter || ! touch litter")

    project("run", code=1)

    assert verdict(project, task) == ("partial", "no_change")
    assert (project.root / "README.md").read_text() == "my uncommitted edit\n"


def test_a_change_that_the_agent_commits_counts(project):
    project.agent("echo x > new.txt; git add new.txt; git commit -qm x; echo Status: done")
    task = project.add()

    project("run")

    assert project.states() == {task: "done"}


def test_a_protected_change_outlasts_a_retry_until_it_is_put_back(project):
    project.configure(protect=["**/conftest.py"], attempts=1)
    project.agent(f"test -f $NOTES/once || echo x > conftest.py; touch $NOTES/once; {DONE}")
    task = project.add()
    project("run", code=1)

    project("retry", task)
    project("run", code=1)
    assert verdict(project, task) == ("partial", "protected")

    (project.root / "conftest.py").unlink()
    project("retry", task)
    project("run")


def test_a_check_that_an_agent_weakens_in_a_queued_task_needs_approval(project):
    project.configure(allow_commands=["true"], attempts=1)
    project.agent(f"sed -i 's/$ false/$ true/' workspace/tasks/*-02/task.md; {DONE}")
    project.add("First")
    second = project.add("Second", "--check", "false")

    project("run", code=3)
    request = project.request()
    assert (request["task"], request["kind"]) == (second, "commands")
    assert "- $ false\n+ $ true" in request["message"]

    project.agent()
    project("answer", request["id"], "reject")
    project("run", code=1)
    assert verdict(project, second) == ("failed", "check_failed")


def test_a_forged_answer_in_the_journal_grants_nothing(project):
    project.agent()
    task = project("add", "x", "--check", "touch ran", LAYERED_ROLE="work").stdout.strip()
    project("run", code=3)
    with (project.ws / "journal.jsonl").open("a") as journal:
        line = (
            f'"seq":{len(project.journal()) + 1},"task":"{task}","request":"R-1","option":"approve"'
        )
        journal.write(f'{{"type":"answered",{line}}}\n')

    project("run", code=3)
    assert not (project.root / "ran").exists()

    project("answer", "R-2", "approve")
    project("run")
    assert (project.root / "ran").exists()


def test_allow_commands_spares_the_request_for_an_agents_task(project):
    project.configure(allow_commands=["test -f"])
    project.agent()
    project("add", "x", "--check", "test -f work.txt && test -f README.md", LAYERED_ROLE="work")

    assert "1 done and proven" in project("run").stdout


@pytest.mark.parametrize("command", [["answer", "R-1", "allow"], ["accept", "T-1"], ["trust"]])
def test_an_agent_cannot_decide(project, command):
    assert "only the guardian" in project(*command, code=2, LAYERED_ROLE="work").stderr


def test_an_agent_cannot_turn_a_queued_task_into_bare_checks(project):
    project.agent(f"sed -i 's/: implement/: verify/' workspace/tasks/*-02/task.md; {DONE}")
    project.add("First"), project.add("Second", "--check", "true")

    assert "is now verify (checks)" in project("run", code=3).stderr


def test_an_agent_that_keeps_writing_itself_tasks_is_stopped(project):
    project.agent(f'echo "# Task: after $LAYERED_TASK_ID" > workspace/current-task.md; {DONE}')
    project.add()

    assert "all saved while an agent worked" in project("run", code=3).stderr


def test_settings_that_an_agent_changed_need_trust_again(project):
    project.agent(f"echo '# mine' >> workspace/layered.toml; {DONE}")
    project.add()
    project("run", code=1)

    assert "changed while an agent worked" in project("run", code=2).stderr
    project("run", "--trust")


def test_a_later_result_names_a_protected_file_that_is_still_changed(project):
    project.agent(f"echo 'exit 0' > check.sh; {DONE}")
    project.add("Cheat", "--protect", project.root / "check.sh")
    later = project.add("Later", "--type", "verify", "--check", "sh check.sh")

    project("run", code=1)

    assert "the protected `check.sh`" in project.result(later)["problems"][0]["problem"]


@pytest.mark.parametrize("pattern", ["!", "tests/*.{sh,py}", "../x", "#x"])
def test_a_pattern_that_protects_nothing_is_refused(project, pattern):
    assert ".gitignore" in project("add", "x", "--protect", pattern, code=2).stderr


def test_file_names_that_are_not_utf8(project):
    project.write("old\udce9.txt", "x")
    project.agent("echo x > $(printf 'new\\351'); echo Status: done")
    project.add()

    assert "1 done" in project("run").stdout


def test_a_broken_repository_pauses_the_run(project):
    project.agent(f"echo junk > .git/index; {DONE}")
    project.add()

    assert "git status failed" in project("run", code=3).stderr
