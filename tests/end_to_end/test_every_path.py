"""A rule holds on every path: an executor, a chat, the merge queue, a planner, MCP and the API."""

import asyncio
import json
from datetime import datetime

import mcp
import pytest

from tests.end_to_end.test_discussion import reply, says
from tests.support.cluster import free_port
from tests.support.project import DONE, wait_for
from tests.support.server import TOKEN

KILLS_ITS_GUARD = "kill -9 $PPID; sleep 5"


def call_tool(project, name, **arguments):
    async def session():
        program = str(project.bin / "layered")
        server = mcp.StdioServerParameters(
            command=program, args=["mcp"], env=project.env, cwd=project.root
        )
        async with mcp.Client(server) as client:
            return [part.text for part in (await client.call_tool(name, arguments)).content]

    return asyncio.run(session())


def test_what_a_solo_discussion_writes_in_a_worktree_lands(project):
    project.agent("echo x > out.txt; echo Status: done")
    project.add("x", "--type", "discussion", "--mode", "solo", "--check", "test -f out.txt")
    project("run", "-j", "2")
    assert project.git("show", "HEAD:out.txt") == "x\n"


def test_a_chats_work_is_committed_as_an_executors_is(project):
    project.configure(commit=True)
    project.add("From a chat", "--check", "test -f made")
    project("handoff")
    project.write("made", "x")
    project("collect", input="Status: done")
    assert project.git("show", "--format=%s", "--name-only").split("\n\n") == [
        "From a chat",
        "made\n",
    ]


def test_work_that_was_never_handed_out_says_that_it_is_not_committed(project):
    project.configure(commit=True)
    project.write("workspace/current-task.md", "# Task: By hand")
    project.write("made", "x")
    project("collect", input="Status: done")
    assert "Nothing was committed" in project.read("task-result.md")


def test_a_chat_that_writes_in_a_verify_task_is_not_done(project):
    task = project.add("Look", "--type", "verify")
    project("handoff")
    project.write("README.md", "changed")
    project("collect", input="Status: done", code=1)
    assert project.result(task)["options"]["reason"] == "not_read_only"


def test_a_plan_with_a_check_in_a_fence_goes_back_for_repair(project):
    project.agent("""
        case "$PROMPT" in *"is not marked as a check"*) echo "Goals: blocked"; exit;; esac
        printf '# Task: a\\n## Criteria\\n- [ ] it works\\n```\\n$ false\\n```\\nGoals: open\\n'
    """)
    project("plan", "Do it", code=3)
    assert len(project.prompts()) == 2
    assert project.states() == {}


def test_every_process_gets_the_same_variables(project):
    note = 'echo "$LAYERED_TASK_ID $LAYERED_ATTEMPT $LAYERED_WORKSPACE" >> $NOTES/seen'
    project.agent(
        f"{note}; echo x > $LAYERED_TASK_ID; until test -f $NOTES/go; do sleep 0.05; done; echo Status: done"
    )
    project.configure(worktree={"setup": [note]})
    task = project.add("Work", "--check", f"{note}; test ! -f other || touch $NOTES/merged")
    run = project.start("run", "-j", "2")
    wait_for(project.prompts)
    project.write("other", "x")  # So the merged tree is one that no check has seen.
    project.git("add", "other"), project.git("commit", "-qm", "other")
    (project.notes / "go").touch()
    project.finish(run)
    assert (project.notes / "merged").exists()
    assert set(project.note("seen").splitlines()) == {f"{task} 1 {project.ws}"}


@pytest.mark.parametrize("door", ["collab", "mcp", "init"])
def test_a_lost_journal_is_rebuilt_by_whatever_comes_first(project, door):
    project.agent("echo Status: done")
    task = project.add()
    project.lose_journal()
    if door == "mcp":
        answer, said = call_tool(project, "ask_guardian", question="Ship?")
        assert json.loads(answer)["request_id"] == "R-1"
    else:
        said = project(*(["collab", "Is it fine?"] if door == "collab" else ["init"])).stderr
    assert "the lost journal is rebuilt from 1 records" in said
    assert project.states() == {task: "queued"}


def test_a_question_through_mcp_is_redacted(project):
    project.env["MY_TOKEN"] = "hunter2hunter2"
    call_tool(
        project, "ask_guardian", question="Is hunter2hunter2 right?", options=["hunter2hunter2"]
    )
    assert project.request()["message"] == "Is [redacted] right?"
    assert "hunter2" not in project.read("journal.jsonl")


def test_a_result_that_an_agent_leaves_in_the_project_hides_no_workspace(project):
    task = project.add()
    project.write("task-result.md", "Status: done")
    project.write("sub/task-result.md", "Status: done")
    for folder in project.root, project.root / "sub":
        assert task in project("list", cwd=folder).stdout
        assert "existing workspace" in project("init", cwd=folder).stdout


def test_an_editors_files_are_never_the_agents_work(project):
    names = "workspace/.session-state.md.swp README.md~ .#README.md"
    project.agent(f"touch {names}; echo Status: done")
    task = project.add("Work", "--attempts", "1", "--protect", "*.md*")
    project("run", code=1)
    assert project.result(task)["options"]["reason"] == "no_change"


def test_an_options_text_wins_over_its_position(project):
    project("ask", "How many?", "--option", "3", "--option", "1", "--no-wait")
    assert project("answer", "R-1", "1").stdout == "R-1: 1\n"


def test_only_the_goal_that_is_met_is_ticked(project):
    project.agent('test -f $NOTES/second && echo "Goals: met" || echo "Goals: blocked"')
    project("run", "one", code=3)
    (project.notes / "second").touch()
    said = project("run", "two").stderr
    assert project.state_file()["goals"] == [
        {"text": "one", "checked": False},
        {"text": "two", "checked": True},
    ]
    assert "The earlier goal is set aside, not met: one" in said
    assert "R-1 is withdrawn" in said


@pytest.mark.parametrize("answer", ["ignore", "restart"])
def test_an_edit_of_a_running_tasks_record_is_asked_about(project, answer):
    project.agent(f"until test -f $NOTES/go; do sleep 0.05; done; {DONE}")
    task = project.add("Work", "--check", "true")
    record, run = project.ws / "tasks" / task / "task.md", project.start("run")
    wait_for(project.prompts)
    record.write_text(record.read_text().replace("$ true", "$ false"))
    assert project.request()["kind"] == "edited"
    (project.notes / "go").touch()
    project.finish(run)

    judged = project("show", task).stdout.partition("✋")[0]
    assert "the file has been edited since" in judged
    assert "$ false" not in judged
    assert project.json("show", task, "--json")["task"]["criteria"][0]["command"] == "true"
    project("answer", "R-1", answer)
    project("run", code=0 if answer == "ignore" else 1)
    assert ("$ false" in record.read_text()) == (answer == "restart")


@pytest.mark.parametrize("door", ["file", "api"])
def test_a_draft_is_held_whichever_way_it_comes(project, server, door):
    project.agent()
    draft = "---\ndraft: true\n---\n# Task: Later\n"
    server.start()
    if door == "file":
        task = project("add", "--file", "-", input=draft).stdout.strip()
    else:
        task = server("/tasks", {"document": draft}, status=201)["id"]
    other = project.add("Now")
    project.wait_until_settled()
    assert project.states() == {task: "waiting", other: "done"}
    record = project.ws / "tasks" / task / "task.md"
    record.write_text(record.read_text().replace("draft: true", "draft: false"))
    project.wait_until_settled(2)


def test_a_guard_that_is_killed_at_each_start_is_bounded_and_backs_off(project):
    project.agent(KILLS_ITS_GUARD)
    project.add()
    project("run", code=3)
    starts = [datetime.fromisoformat(line["ts"]).timestamp() for line in project.journal("called")]
    assert len(starts) == 6
    assert starts[5] - starts[4] >= 4
    assert project.request()["cause"] == "restarts"
    project.agent()
    project("run")


def test_so_is_a_planner_whose_guard_is_killed(project):
    project.agent(KILLS_ITS_GUARD)
    assert "its guard was killed" in project("run", "A goal", code=3).stderr
    assert len(project.prompts()) == 6


def test_a_failed_setup_is_named_and_the_agent_is_not_blamed(project):
    project.agent()
    project.configure(worktree={"setup": ["echo no such package; false"]})
    project.add()
    project("run", "-j", "2", code=3)
    status = project("status").stdout
    assert "no such package" in status
    assert "Next: correct [worktree] in layered.toml" in status
    assert "agent" not in status


def test_doctor_checks_the_address_of_an_agent_that_is_a_server(project, server, model):
    server.start()
    project.configure(
        agents={
            "chat": {"kind": "openai", "model": "m", "base_url": model.url},
            "far": {
                "kind": "remote",
                "base_url": server.url,
                "env": {"LAYERED_REMOTE_TOKEN": TOKEN},
            },
            "locked": {"kind": "remote", "base_url": server.url},
            "gone": {"kind": "openai", "model": "m", "base_url": f"http://127.0.0.1:{free_port()}"},
        }
    )
    found = {
        line.split()[2].rstrip(":"): line
        for line in project("doctor", code=1).stdout.splitlines()
        if line.split()[1] == "agent"
    }
    assert found["chat"].startswith("ok")
    assert found["far"].startswith("ok")
    assert "refuses the key (401)" in found["locked"]
    assert "cannot be reached" in found["gone"]


def test_a_follow_up_that_nobody_will_answer_says_so(project, server):
    project.agent(says(reply("REST")), "alpha")
    project.agent(says(reply("RPC")), "beta")
    name = project("discuss", "new", "API?", "-p", "alpha,beta", "--run", code=3).stdout.split()[0]
    assert "Nobody answers for alpha, beta" in project("discuss", "ask", name, "Why?").stderr
    answered = server.start()(f"/discussions/{name}/followup", {"text": "And why?"})
    assert f"layered discuss run {name}" in answered["note"]


def test_the_result_of_an_implement_collab_says_that_it_was_degraded(project):
    project.agent(f"test $LAYERED_ROLE = collab && echo Fine. && exit; {DONE}", "alpha")
    project.agent("exit 1", "beta")
    project.configure(on_degraded="accept")
    task = project.add("Work", "--agents", "alpha,beta")
    project("run")
    assert project.result(task)["summary"].startswith("DEGRADED: beta failed")


@pytest.mark.parametrize("limit_kb", [200_000, 350_000, 500_000])
def test_too_little_memory_gives_a_message(project, limit_kb):
    project.agent()
    project.add(), project.add()
    run = project("-c", f"ulimit -v {limit_kb}; exec layered run -j 2", program="bash", code=None)
    assert run.returncode == 0 or "no more memory or threads" in run.stderr, run.stderr
    project("run", "-j", "2")
    assert list(project.states().values()) == ["done", "done"]
