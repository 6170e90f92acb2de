"""Two chat windows, and no agent."""

import pytest

from layered import Result, Task, render
from layered.contracts.models import Problem
from layered.state.lines import Settled
from layered.store import records
from layered.store.workspace import Workspace

RESULT = "workspace/task-result.md"


def turn(project):
    status = project.json("status", "--json")
    return status["turn"], status["next"].partition("  #")[0]


@pytest.mark.parametrize(
    ("language", "again"), [("en", "Attempts left: 2"), ("zh", "剩余尝试次数：2")]
)
def test_a_task_goes_out_fails_its_check_and_comes_back_done(project, language, again):
    project.configure(language=language)
    task = project.add("Write it", "--check", "grep -x 2 n || ! echo found-$(cat n)")
    following = project.add("Next one")
    assert turn(project) == ("strategist", "layered relay")

    message = project("handoff").stdout
    assert "`workspace/current-task.md`" in message
    assert task in project.read("current-task.md")
    assert project("handoff").stdout == message
    assert turn(project) == ("executor", "layered relay")

    project.write("n", "1\n")
    project.write(RESULT, "Status: ✅ done\n")
    assert turn(project) == ("strategist", "layered collect")
    bounced = project("collect", code=1).stdout
    assert "found-1" in bounced
    assert again in bounced
    assert "✅" not in project.read("task-result.md")
    none_yet, stale = ("no result", "stale") if language == "en" else ("还没有结果", "过期")
    assert none_yet in project("collect", code=1).stderr

    project.write("n", "2\n")
    report = project("collect", input="I mended the counter.\n\nStatus: done\n").stdout
    assert "I mended the counter." in report
    assert following in report
    assert project.result(task)["options"]["attempt"] == 2
    assert project.state_file()["completed"][0]["status"] == "✅"

    project("handoff")
    assert none_yet in project("collect", code=1).stderr, "the last task's result still lies there"
    assert stale in project("collect", code=1, input=f"ID: {task}\nStatus: done\n").stderr


def test_the_last_attempt_settles_the_task(project):
    task = project.add("Try", "--check", "false", "--attempts", "1")
    project("handoff")

    assert "❌ failed" in project("collect", code=1, input="Status: done").stdout
    assert project.states() == {task: "failed"}


def test_inline_includes_the_inputs_but_nothing_from_outside(project):
    project.write("../secret.txt", "hush")
    (project.root / "link").symlink_to("../secret.txt")
    project.add("Read", "--goal", "Find the greeting.", "--input", "README.md", "--input", "link")

    message = project("handoff", "--inline").stdout

    assert "Find the greeting." in message
    assert "```\nhello\n```" in message
    assert "hush" not in message


def test_a_reply_without_a_status_needs_one_from_the_guardian(project):
    task = project.add("Look", "--type", "verify")
    project("handoff")
    reply = "### All finished ✅\n\n| file | note |\n|---|---|\n| a | fine |\n"

    assert "--status" in project("collect", code=3, input=reply).stderr
    project("collect", "--status", "partial", code=1, input=reply)

    assert project.states() == {task: "partial"}
    assert "| a | fine |" in project.read(f"tasks/{task}/result.md")
    assert "All finished" in project.read(f"tasks/{task}/result.md")


def test_on_a_terminal_collect_asks_for_the_status(project, terminal):
    task = project.add("Look", "--type", "verify")
    project("handoff")

    terminal.type("echo looks fine | layered collect")
    terminal.wait_for("How did the task end?")
    terminal.type("done")

    terminal.wait_for(f"{task} is done (claimed only)")


def test_what_the_planning_chat_wrote_is_adopted_first(project):
    project.write(
        "workspace/session-state.md", "# Session state\n## Queue\n1. T-7: soon\n2. Later\n"
    )
    project.write(
        "workspace/current-task.md", "# Task: In full\nID: T-7\n## Criteria\n- [ ] `$ true`\n"
    )
    assert turn(project) == ("strategist", "layered relay")
    project.write(RESULT, "ID: T-7\nStatus: done\n")

    project("collect")

    assert [(r["title"], r["state"]) for r in project.json("list", "--json")] == [
        ("In full", "done"),
        ("Later", "queued"),
    ]


def test_handoff_with_nothing_to_do(project):
    assert "no task is ready" in project("handoff", code=1).stderr
    assert "layered handoff" in project("collect", code=1).stderr


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_brief_stays_small_at_a_thousand_finished_tasks(project, language):
    project.configure(language=language)
    ws, long = Workspace(project.ws), "word " * 200
    new = [records.NewTask(Task(id=f"T-{n}", title=long), b"# Task: x\n") for n in range(1040)]
    ids = records.add(ws, new, "command", vouched=True)
    ws.record(*[Settled(task=name, status="partial", output=long[:120]) for name in ids[:1000]])
    result = Result(
        status="partial", summary=long, problems=[Problem(long)] * 9, suggestions=[long] * 9
    )
    for name in ids[980:1000]:
        ws.disk.write(f"tasks/{name}/result.md", render(result).encode())
    goals = "".join(f"- [ ] goal {n} {long}\n" for n in range(40))
    project.write(
        "workspace/session-state.md", f"# Session state\n## Goals\n{goals}## Blockers\n- no key\n"
    )

    brief = project("brief").stdout

    assert 4000 < len(brief) < 8000
    assert all(part in brief for part in ("goal 0", "T-999", "T-1000", "no key", "`$ "))
