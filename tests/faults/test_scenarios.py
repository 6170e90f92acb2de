"""Failures that users of other runners have reported, where no other test covers them."""

import json
import os
import shutil
import signal

import pytest

from tests.end_to_end.test_api import ASKS, events
from tests.end_to_end.test_worktrees import TOGETHER
from tests.support.project import DONE, is_alive, wait_for
from tests.support.server import Server

# Speaks Claude Code's protocol. Its session is named after its task, and its arguments are noted.
CLAUDE = """
echo "$LAYERED_TASK_ID $*" >> $NOTES/argv; read -r prompt; echo $$ >> $LAYERED_TASK_ID
echo '{"type": "system", "subtype": "init", "session_id": "of-'$LAYERED_TASK_ID'"}'
eval "$MEANWHILE"
echo '{"type": "result", "subtype": "success", "result": "Status: done"}'
eval "$AFTERWARDS"
"""


def fake_claude(project, **env):
    (project.notes / "claude.sh").write_text(CLAUDE)
    command = ["sh", str(project.notes / "claude.sh")]
    project.settings["agents"]["claude"] = {"command": command, "env": env}
    project.configure()


def resumed(project):
    calls = [line.split() for line in project.note("argv").splitlines()]
    assert not {"--continue", "-c"} & {word for call in calls for word in call}
    return [(call[0], call[-1] if "--resume" in call else None) for call in calls]


def test_two_tasks_in_one_folder_are_resumed_only_by_their_own_session(project):
    fake_claude(project)
    second_time = 'test "$LAYERED_ATTEMPT" = 2'
    one, two = (project.add(title, "--check", second_time) for title in ("One", "Two"))

    project("run")

    assert resumed(project) == [(one, None), (one, f"of-{one}"), (two, None), (two, f"of-{two}")]


def test_a_killed_task_resumes_its_conversation_and_is_told_what_it_left(project):
    fake_claude(project, MEANWHILE="test -f $NOTES/go || sleep 60")
    task, run = project.add(), project.start("run")
    project.wait_for_text(f"tasks/{task}/memo.json", f"of-{task}")

    wait_for(lambda: len(resumed(project)) == 1)
    os.kill(project.journal("claimed")[0]["pid"], signal.SIGKILL)
    (project.notes / "go").touch()
    project.finish(run)

    assert resumed(project) == [(task, None), (task, f"of-{task}")]
    assert f"left changes in: `{task}`" in project.read(f"tasks/{task}/attempts/1/prompt.md")


def test_in_a_collab_an_answer_is_used_although_its_agent_lingers(project):
    linger = "echo $$ >> $NOTES/pids; sleep 600"
    fake_claude(project, AFTERWARDS=linger)
    project.agent(
        f"printf '## Summary\\nFine.\\n## Problems found\\n| Problem |\\n|---|\\n\\nThat is all.\\n'; {linger}"
    )

    found = project.json("collab", "Is it fine?", "--agents", "claude,mine", "--json")

    assert (found["status"], "Fine." in json.dumps(found)) == ("SUCCESS", True)
    assert [is_alive(int(pid)) for pid in project.note("pids").split()] == [False, False]


@pytest.mark.parametrize("blow", ["executor", "worktree"])
def test_a_stream_gets_its_ending_when_the_executor_or_the_worktree_is_lost(project, blow):
    begins = "echo $$ > $NOTES/pid; echo $PWD > $NOTES/tree"
    project.agent(f"{begins}; until test -f $NOTES/go; do sleep 0.05; done; {DONE}")
    server = Server(project).start("--jobs", 2)
    task = server.create()
    attached = events(server, f"/tasks/{task}/events")
    next(attached)
    tree = wait_for(lambda: project.note("tree")).strip()

    if blow == "executor":
        agent = int(project.note("pid"))
        os.kill(project.journal("claimed")[0]["pid"], signal.SIGKILL)
        wait_for(lambda: not is_alive(agent))
    else:
        shutil.rmtree(tree)
    (project.notes / "go").touch()

    assert list(attached)[-1].type == "finish"
    assert list(events(server, f"/tasks/{task}/events"))[-1].type == "finish"
    assert project.states() == {task: "done"}
    assert project.git("show", "HEAD:work.txt") == f"work {task}\n"


def test_a_request_outlives_a_restart_holds_only_its_task_and_is_answered_once(project):
    project.agent(ASKS)
    project.configure(park_after="100ms")
    task = project.add("Ask", "--type", "verify")
    other = project.add("Other", "--mode", "checks", "--check", "true")
    project("run", code=3)
    assert project.states() == {task: "waiting", other: "done"}

    server = Server(project).start()
    server(f"/tasks/{task}/interact", {"action": "approve"})
    server(f"/tasks/{task}/interact", {"action": "approve"}, status=400)

    server.wait(task, "completed")
    assert len(project.journal("answered")) == 1


def test_a_conflict_beside_uncommitted_changes_leaves_them_and_frees_its_lane(project):
    project.agent(TOGETHER + "echo $name >> README.md; echo Status: done")
    project.add("a"), project.add("b")
    plan = "".join(
        f"# Task: more {n}\nMode: checks\n## Criteria\n- [ ] `$ true`\n" for n in range(20)
    )
    project("add", "--file", "-", input=plan)
    project.write("README.md", "mine\n")

    project("run", "--jobs", "2")

    assert list(project.states().values()) == ["done"] * 22
    assert (project.root / "README.md").read_text() == "mine\n"
    assert sorted(project.git("show", "layered/integration:README.md").split()) == [
        "a",
        "b",
        "hello",
    ]
