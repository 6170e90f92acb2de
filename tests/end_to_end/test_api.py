"""The task API, over real HTTP."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2

from layered.client.frames import read_events
from layered.web.routes import ROUTES
from tests.support.model_server import Say, Shell
from tests.support.project import DONE, wait_for
from tests.support.real_clis import agent_settings, require
from tests.support.server import AUTH, TOKEN

ASKS = 'echo 你好; layered ask "May I?" --option allow --option deny > $NOTES/answer; echo Status: done'


def events(server, path, **headers):
    with httpx2.stream(
        "GET", f"{server.url}/api/v1{path}", headers=AUTH | headers, timeout=60, trust_env=False
    ) as stream:
        yield from read_events(httpx2.EventSource(stream))


def test_curl_alone_goes_through_a_real_permission_prompt(project, server, model):
    project.configure(
        agents={"claude": agent_settings("claude", project.home, model.url)},
        aliases={"build": "claude"},
    )
    model.script = [Shell("touch made"), Say("做好了\n\nStatus: done")]
    tasks = f"{server.start().url}/api/v1/tasks"
    curl = [
        require(shutil.which("curl"), "curl is not installed"),
        "-sSN",
        "-m",
        "100",
        "-H",
        f"X-API-Key: {TOKEN}",
    ]
    body = {
        "agent": "build",
        "prompt": "Make it",
        "model": "haiku",
        "context": {"source": "remote"},
    }
    task = json.loads(subprocess.check_output([*curl, "-d", json.dumps(body), tasks], env={}))[
        "data"
    ]
    assert {key: task[key] for key in ("agent", "prompt", "context")} == {
        key: body[key] for key in ("agent", "prompt", "context")
    }

    with subprocess.Popen(
        [*curl, f"{tasks}/{task['id']}/events"], stdout=subprocess.PIPE, env={}
    ) as stream:
        frames = []
        for line in stream.stdout:
            assert line.isascii()
            assert b"\r" not in line
            frames += [json.loads(line[6:])] if line.startswith(b"data: ") else []
            if line.startswith(b'data: {"type": "confirmation"'):
                asked = frames[-1]["data"]
                assert server(f"/tasks/{task['id']}")["status"] == "awaiting_approval"
                approval = json.dumps(
                    {"action": "approve", "reply": "once", "requestID": asked["requestID"]}
                )
                subprocess.check_output(
                    [*curl, "-d", approval, f"{tasks}/{task['id']}/interact"], env={}
                )

    assert asked.keys() >= {
        "requestID",
        "tool",
        "description",
        "args",
        "actions",
        "permission",
        "message",
    }
    assert (frames[-1]["type"], frames[-1]["data"]["success"], frames[-1]["data"]["output"]) == (
        "finish",
        True,
        "做好了",
    )
    assert (project.root / "made").exists()
    assert "nothing is pending" in server(
        f"/tasks/{task['id']}/interact", {"action": "approve"}, status=400
    )


def test_a_stream_resumes_across_a_restart_with_no_gap_or_repeat(project, server):
    project.agent(ASKS)
    task = server.start().create()
    seen = []
    for event in events(server, f"/tasks/{task}/events"):
        seen.append(event)
        if event.type == "confirmation":
            break
    server.process.kill()
    wait_for(lambda: project.journal("released"))
    server.start()

    server(f"/tasks/{task}/interact", {"action": "approve"})
    seen += events(server, f"/tasks/{task}/events", **{"Last-Event-ID": seen[-1].id})

    assert [int(event.id) for event in seen] == list(range(1, len(seen) + 1))
    late = list(events(server, f"/tasks/{task}/events"))
    assert [(e.type, e.data.get("message")) for e in late] == [
        (e.type, e.data.get("message")) for e in seen
    ]
    assert (seen[-1].type, project.note("answer")) == ("finish", "allow\n")
    everything = events(server, "/events", **{"Last-Event-ID": "2"})
    assert [next(everything).id for _ in range(3)] == ["3", "4", "5"]
    everything.close()


def test_documents_keys_partial_results_and_other_doors(project, server):
    project.agent(f'echo "$LAYERED_MODEL/$LAYERED_TOKEN" > $NOTES/env; {DONE}')
    project.configure(attempts=1)
    other = project.add("From the command line", "--type", "verify", "--check", "true")
    body = {
        "document": "# Task: Half\n## Criteria\n- [ ] `$ true`\n- [ ] `$ false`\n",
        "model": "tiny",
    }
    server.start()

    task, again = (
        server("/tasks", body, status=201, headers={"Idempotency-Key": "k"})["id"] for _ in "12"
    )
    server("/tasks", {"prompt": "x"}, status=400, headers={"Idempotency-Key": "k"})
    assert "$ false" in server.wait(task, "awaiting_approval")["pendingConfirmation"]["message"]
    server("/requests/R-1/answer", {"option": "approve"})
    server("/requests/R-1/answer", {"option": "approve"}, status=400)

    found = server.wait(task, "failed")
    assert (task, found["state"], found["result"]["status"]) == (again, "partial", "partial")
    assert project.note("env") == "tiny/\n"
    assert [(row["id"], row["status"]) for row in server("/tasks")] == [
        (other, "completed"),
        (task, "failed"),
    ]
    assert "+++ b/work.txt" in server(f"/tasks/{task}/diff")["text"]


def test_cancel_and_delete(project, server):
    project.agent("sleep 60")
    task = server.start().create()
    server.wait(task, "running")

    server(f"/tasks/{task}", method="DELETE", status=400)
    assert server(f"/tasks/{task}/cancel", {})["state"] == "cancelled"
    assert server(f"/tasks/{task}", method="DELETE") == {"deleted": True}

    server(f"/tasks/{task}", status=404)
    server.process.terminate()
    project.finish(server.process, 130)


def test_what_is_refused(project, server):
    project.agent()
    server.start()
    cases = [
        (401, "GET", "/tasks", {"headers": {}}),
        (401, "GET", "/events", {"headers": {"Authorization": "Bearer wrong"}}),
        (403, "GET", "/tasks", {"headers": AUTH | {"Host": "evil.example"}}),
        (403, "POST", "/tasks", {"headers": AUTH | {"Origin": "http://evil.example"}}),
        (400, "POST", "/tasks", {"content": b"{"}),
        (400, "POST", "/tasks", {"content": b'{"prompt": "\xff"}'}),
        (400, "POST", "/tasks", {"json": {"prompt": 7}}),
        (400, "POST", "/tasks", {"json": {"prompt": "x", "agent": "nobody"}}),
        (400, "POST", "/tasks", {"json": {"document": "# Task: x\nPriority: P9"}}),
        (413, "POST", "/tasks", {"json": {"prompt": "x" * 2**20}}),
        (404, "GET", "/tasks/T-1/events", {}),
        (404, "GET", "/discussions/..%2Fx", {}),
        (405, "PUT", "/tasks", {}),
    ]
    for status, method, path, options in cases:
        answer = server.raw(method, f"/api/v1{path}", **options)
        assert (answer.status_code, answer.json()["success"], type(answer.json()["error"])) == (
            status,
            False,
            str,
        )
    assert server.raw("GET", "/", {}).json()["status"] == "ok"
    assert project.states() == {}
    assert "--allow-remote" in project("serve", "--host", "0.0.0.0", code=2).stderr
    assert "another --port" in project("serve", "--port", server.port, code=2).stderr


def test_the_token_is_made_and_kept_and_a_running_strategist_is_left_to_it(project, server):
    project.agent()
    project.start("run", "--watch")
    project.wait_for_executors()
    project.start("serve", "--port", "0")

    url = wait_for(
        lambda: [word for word in project.note("background").split() if "#token=" in word]
    )[0]

    project("submit", url, "Do it")
    assert url.endswith(next(project.home.glob(".local/state/layered/*/token")).read_text())
    assert len(project.journal("joined")) == 1


def test_the_server_keeps_to_its_openapi_document(project, server):
    server.start()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,negative_data_rejection,ignored_auth"
    arguments = [
        "run",
        f"{server.url}/openapi.json",
        "-H",
        f"Authorization: Bearer {TOKEN}",
        "--checks",
        checks,
    ]
    arguments += [
        "--exclude-path-regex",
        "events$",
        "--max-examples",
        "10" if os.environ.get("CHAOS_PART") else "2",
        "--seed",
        "1",
        "--phases",
        "coverage,fuzzing" if os.environ.get("CHAOS_PART") else "fuzzing",
    ]

    done = project(
        *arguments, program=str(Path(sys.executable).with_name("schemathesis")), cwd=project.notes
    )

    assert f"Tested: {len(ROUTES)}" in done.stdout
