"""init, add, run: the job that everything else builds on."""

import re

import pytest

from tests.support.project import DONE, Project


@pytest.mark.parametrize(
    ("language", "task_heading", "status", "section"),
    [
        ("en", "# Task: Fix it", "- **Status**: ✅ done", "## Completed tasks"),
        ("zh", "# 任务: Fix it", "- **状态**: ✅ 完成", "## 已完成任务"),
    ],
)
def test_a_task_goes_through_the_three_files(project, language, task_heading, status, section):
    project.configure(language=language)
    (project.ws / "session-state.md").unlink()
    (project.ws / ".staging/last-state.md").unlink()
    project.agent('echo "$LAYERED_ROLE $LAYERED_ATTEMPT" > work.txt; echo "状态: 完成"')

    task = project.add("Fix it", "--check", "grep -qx 'work 1' work.txt")
    run = project.start("run")
    project.finish(run)

    assert re.fullmatch(r"T-\d{8}-01", task)
    assert task_heading in project.read("current-task.md")
    assert status in project.read("task-result.md")
    assert section in project.read("session-state.md")
    assert project.state_file()["completed"][0] | {"output": ""} == {
        "id": task,
        "title": "Fix it",
        "status": "✅",
        "output": "",
    }
    assert project.result(task)["verification"][0]["verdict"] == "checked"
    assert project.journal("claimed")[0]["pid"] != run.pid
    assert project.journal()[0]["format"] == 4
    status_lines = project.git("status", "--porcelain", "-uall").splitlines()
    assert sorted(line[3:] for line in status_lines) == [
        "work.txt",
        "workspace/.gitignore",
        "workspace/layered.toml",
    ]


def test_the_summary_tells_checked_from_claimed(project):
    project.agent()
    project.add("With a check", "--check", "true")
    project.add("Without", "--criterion", "it reads well")

    assert "1 done and checked, 1 done but claimed only." in project("run").stdout
    assert [row["status"] for row in project.state_file()["completed"]] == [
        "✅ (checked)",
        "✅ (claimed only)",
    ]


def test_order_is_dependencies_then_priority_then_queue(project):
    project.agent()
    low = project.add("low", "--priority", "P2")
    first, second = project.add("first"), project.add("second")
    needs_low = project.add("needs low", "--priority", "P0", "--after", low)
    urgent = project.add("urgent", "--priority", "p0")

    project("run")

    order = [line["task"] for line in project.journal("settled")]
    assert order == [urgent, first, second, low, needs_low]


def test_a_dependant_gets_the_summary_of_its_dependency(project):
    project.agent('date +%N >> work.txt; printf "Chose the teal design.\\nStatus: done\\n"')
    project.add("Build", "--after", project.add("Choose"))

    project("run")

    assert "Chose the teal design." in project.prompts()[1]


def test_a_failure_blocks_its_dependants_and_nothing_else(project):
    project.agent(f'case "$PROMPT" in *"Task: A"*) echo "disk on fire" >&2; exit 1;; esac; {DONE}')
    a = project.add("A")
    b, c = project.add("B", "--after", a), project.add("C")

    project("run", code=1)

    assert project.states() == {a: "failed", b: "blocked", c: "done"}
    assert "disk on fire" in project.read(f"tasks/{a}/attempts/1/stderr.txt")
    assert f"layered retry {a}" in project.state_file()["blockers"][0]

    project.agent()
    project("retry", a)
    project("run")
    assert set(project.states().values()) == {"done"}
    assert project.state_file()["blockers"] == []


def test_accept_releases_dependants_and_the_record_says_so(project):
    project.agent()
    a = project.add("A", "--check", "false", "--attempts", "1")
    b = project.add("B", "--after", a)
    project("run", code=1)

    project("accept", a)
    project("run")

    assert project.states() == {a: "done", b: "done"}
    assert project.state_file()["completed"][0]["status"] == "✅ (accepted)"
    assert project.result(a)["status"] == "failed"
    assert "Accepted by the guardian" in project.result(a)["extra"]["fields"]


def test_unknown_ids_and_cycles_are_errors(project):
    assert "unknown task T-9" in project("add", "x", "--after", "T-9", code=2).stderr
    one = project.write("one.md", "---\nid: one\nafter: [two]\n---\n# Task: one\n")
    two = project.write("two.md", "---\nid: two\nafter: [one]\n---\n# Task: two\n")

    assert "cycle" in project("add", "--file", one, "--file", two, code=1).stderr
    assert project.states() == {}


def test_checks_mode_needs_no_agent(project):
    good = project.add("Good", "--type", "verify", "--check", "test -f README.md")
    mixed = project.add("Mixed", "--type", "核查", "--check", "true", "--check", "false")

    project("run", code=1)

    assert project.states() == {good: "done", mixed: "partial"}
    assert project.journal("called") == []


def test_confirm_asks_before_each_handoff(project):
    project.agent()
    first, second = project.add("First"), project.add("Second")

    project("run", "--confirm", code=3)
    assert not (project.ws / "current-task.md").exists()
    assert [request["task"] for request in project.json("inbox", "--json")] == [first]
    project("answer", "R-1", "yes")
    project("run", "--confirm", code=3)
    project("answer", "R-2", "no")

    assert project.states() == {first: "done", second: "cancelled"}


def test_a_missing_input_is_a_warning_that_the_agent_sees(project):
    project.agent()
    added = project("add", "Read", "--input", "README.md", "--input", "gone.md")

    project("run")

    assert "gone.md is missing" in added.stderr
    assert "`gone.md` is missing" in project.prompts()[0]
    assert "`README.md` is missing" not in project.prompts()[0]


def test_it_works_outside_git(tmp_path):
    project = Project(tmp_path, git=False)
    assert "not a git repository" in project("init").stdout
    project.agent()
    project.add("Work", "--check", "test -f work.txt")

    assert "1 done and checked" in project("run").stdout


def test_a_module_in_the_project_cannot_hijack_the_executor(project):
    project.agent()
    for name in "json", "layered", "socket":
        project.write(f"{name}.py", "raise SystemExit('hijacked')\n")
    task = project.add()

    project("run")

    assert project.states() == {task: "done"}


def test_a_template_override_is_used_and_a_lossy_one_is_refused(project):
    project.agent()
    project.write("workspace/templates/prompts/report.md.j2", "Say the magic status.\n")
    project.add()
    project("run")
    assert project.prompts()[0].endswith("Say the magic status.")

    project.write("workspace/templates/task.en.md.j2", "# Task: {{ task.title }}\n")
    error = project("add", "x", "--check", "true", code=2).stderr
    assert "templates/task.en.md.j2:1" in error
    assert "criteria" in error
