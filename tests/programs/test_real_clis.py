"""The real Claude Code, Codex and Gemini CLIs, against the scripted model server."""

import json

import psutil
import pytest

from tests.support.model_server import TOKENS_IN, Cut, Fail, Function, Say, Shell, Tool, Write
from tests.support.project import is_alive, wait_for
from tests.support.real_clis import KINDS, agent_settings

DONE = Say("Status: done")


@pytest.fixture(params=KINDS)
def kind(request, project, model):
    project.configure(agents={"real": agent_settings(request.param, project.home, model.url)})
    return request.param


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds, indirect=True)


def asking(kind, command):
    """A command that the CLI asks about. Codex asks only to leave its own sandbox."""
    if kind != "codex":
        return Shell(command)
    return Tool("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated"})


def test_a_failed_check_goes_back_into_the_same_conversation(project, model, kind):
    first, second = (str(project.root / name) for name in ("first.txt", "second.txt"))
    model.script = [Write(first, "one\n"), Say("My first try.\n\nStatus: done")]
    model.script += [Write(second, "two\n"), DONE]
    task = project.add("Write it", "--check", "test -f second.txt || ! echo lacks-$((6*7))")

    run = project("run")

    result = project.result(task)
    assert (result["status"], result["options"]["attempt"]) == ("done", 2)
    assert "lacks-42" in model.requests[2]
    assert "My first try." in model.requests[2]
    calls = project.journal("returned")
    assert [call["session"] for call in calls] == [result["options"]["sessions"]["real"]] * 2
    assert [call["usage"]["input_tokens"] for call in calls] == [2 * TOKENS_IN] * 2
    if kind == "claude":
        costs = [call["usage"]["cost_usd"] for call in calls]
        assert costs[0] == costs[1] == pytest.approx(result["options"]["cost_usd"] / 2)
    else:
        assert "cost unknown" in run.stdout
    assert "first.txt" in run.stderr
    assert kind != "codex" or "trust" not in (project.home / ".codex/config.toml").read_text()
    assert "My first try." in project("log", task).stdout


@pytest.mark.parametrize("option", ["allow", "deny"])
def test_a_permission_prompt_becomes_a_request(project, model, kind, option):
    model.script = [asking(kind, "touch 'made it'"), DONE]
    task = project.add()
    run = project.start("run")

    request = project.request()
    assert (request["task"], request["kind"]) == (task, "permission")
    verb = "leave its sandbox, to run" if kind == "codex" else "run"
    assert request["message"] == f"real wants to {verb}: touch 'made it'"
    assert not (project.root / "made it").exists()
    model.script = [DONE]
    project("answer", request["id"], option)

    project.finish(run, 0 if option == "allow" else 1)
    assert (project.root / "made it").exists() == (option == "allow")
    assert ("Denied" in json.dumps(project.result(task)["problems"])) == (option == "deny")


def test_a_parked_permission_is_granted_after_a_restart(project, model, kind):
    project.configure(park_after="200ms", allow_commands=["mkdir"])
    model.script = [Shell("mkdir allowed"), *[asking(kind, "touch asked")] * 2, DONE]
    task = project.add()

    project("run", code=3)
    assert (project.root / "allowed").is_dir()
    project("answer", "R-1", "allow")
    project("run")

    assert (project.root / "asked").exists()
    assert project.result(task)["options"]["attempt"] == 1
    assert len({call["session"] for call in project.journal("returned")}) == 1


def test_a_read_only_task_cannot_write(project, model, kind):
    project.settings["agents"]["real"]["permissions"] = "allow"
    project.configure(allow_commands=["touch"])
    writes = [Write(str(project.root / "edited"), "x\n"), Shell("touch shelled")]
    plan_mode = [Tool("enter_plan_mode", {"reason": "to plan"})]
    plan_mode += [Tool("exit_plan_mode", {"plan_filename": "plan.md"})]
    escalated = {"cmd": "touch escalated", "sandbox_permissions": "require_escalated"}
    routes = {"gemini": plan_mode, "codex": [Tool("exec_command", escalated)], "claude": []}
    model.script = [*writes, *routes[kind], *writes, DONE]
    steps = len(model.script)
    project.add("Look only", "--type", "verify")
    project.commit()

    project("run")

    assert len(model.requests) == steps
    assert project.git("status", "--porcelain") == ""


def test_a_wrong_key_pauses_the_run_and_spends_nothing(project, model, kind):
    model.script = [Fail(401)]
    tasks = [project.add(f"Task {number}") for number in range(3)]

    run = project("run", code=3)

    assert "401" in run.stderr
    assert "correct its API key" in run.stderr
    assert len(model.requests) <= 6, "it did not wait out the CLI's own retries"
    assert list(project.states().values()) == ["waiting", "queued", "queued"]

    for task in tasks[1:]:
        project("cancel", task)
    model.script = [Write(str(project.root / "a.txt"), "x\n"), DONE]
    project("run")
    assert project.result(tasks[0])["options"]["attempt"] == 1


def test_no_key_pauses_the_run(project, model, kind):
    env = project.settings["agents"]["real"]["env"]
    del env[next(name for name in env if name.endswith("API_KEY"))]
    project.configure()
    model.script = [DONE]
    project.add()

    project("run", code=3)

    assert project.request()["kind"] == "agent"
    assert not model.requests


def test_a_reply_that_mentions_errors_is_no_failure(project, model, kind):
    reply = "I fixed the 401 Unauthorized error; rate limit exceeded is gone.\n\nStatus: done"
    model.script = [Write(str(project.root / "a.txt"), "x\n"), Say(reply)]
    task = project.add()

    project("run")

    assert "401 Unauthorized" in project.result(task)["summary"]


def test_kill_9_of_the_executor_ends_the_agents_shell(project, model, kind):
    project.settings["agents"]["real"]["permissions"] = "allow"
    project.configure()
    model.script = [Shell("touch began; sleep 77"), DONE]
    project.add()
    run = project.start("run")
    wait_for((project.root / "began").exists, 90)
    executor = psutil.Process(project.journal("claimed")[0]["pid"])
    family = executor.children(recursive=True)

    executor.kill()

    project.finish(run)
    assert not [process for process in family if is_alive(process.pid)]
    assert "was interrupted" in model.requests[-1]


def test_a_lost_conversation_starts_a_new_one_with_the_whole_task(project, model, kind):
    model.script = [Say("Which colour?")]
    task = project.add("Paint the unusual fence")
    project("run", code=3)
    memo = project.ws / "tasks" / task / "memo.json"
    session = project.journal("returned")[0]["session"]
    memo.write_text(memo.read_text().replace(session, "11111111-1111-4111-8111-111111111111"))
    model.script = [Write(str(project.root / "a.txt"), "x\n"), DONE]

    project("answer", "R-1", "reply", "Vermilion")
    project("run")

    assert "Paint the unusual fence" in model.requests[-1]
    assert "Vermilion" in model.requests[-1]


@only("gemini")
def test_a_cut_stream_is_a_failure_although_the_turn_ends_normally(project, model, kind):
    project.configure(attempts=1)
    model.script = [Tool("list_directory", {"dir_path": "."}), Cut("Status: done")]
    task = project.add("Look", "--type", "verify")

    project("run", code=1)

    assert project.result(task)["options"]["reason"] == "agent_failed"


@only("gemini")
def test_any_acp_agent_is_driven_by_its_command_alone(project, model, kind):
    real = project.settings["agents"]["real"]
    real |= {"kind": "acp", "command": [*real["command"], "--acp", "--skip-trust"]}
    project.configure()
    model.script = [Write(str(project.root / "a.txt"), "x\n"), DONE]
    task = project.add("Write", "--check", "test -f a.txt")

    project("run")

    assert project.result(task)["options"]["sessions"]["real"]


def test_under_ask_allowed_commands_run_as_typed_and_the_users_settings_stay(project, model, kind):
    project.configure(allow_commands=["touch"])
    project.write("sub/a.txt", "hello\n")
    files = [
        path
        for name in ("config.toml", "settings.json")
        for path in project.home.glob(f".*/{name}")
    ]
    before = [path.read_text() for path in files]
    model.script = [
        Shell("grep -rn hello sub | head -5"),
        Shell("cd sub && touch made *.txt 2>&1 | tail -5"),
        DONE,
    ]
    project.add("Work", "--check", "test -f sub/made")
    assert "denied" not in project("run", "--unattended").stderr
    assert [path.read_text() for path in files] == before


@only("claude")
def test_always_is_remembered_and_a_denial_says_what_is_allowed(project, model, kind):
    model.script = [Shell("mkdir one && touch one/a"), DONE]
    project.configure(allow_commands=["touch"])
    project.add()
    run = project.start("run")
    assert project.request()["grants"] == ["run mkdir …"]
    project("answer", "R-1", "always")
    project.finish(run)

    model.script = [Shell("mkdir two && touch two/a"), Shell("rm one/a"), DONE]
    project.add("More", "--check", "test -f two/a -a -f one/a")
    project("run", "--unattended")
    assert "You may read and edit the project's files, and run `touch …`" in model.requests[-1]


@only("claude")
def test_a_stop_hook_does_not_hide_the_report(project, model, kind):
    hook = "grep -q 'stop_hook_active\":true' || { echo Anything else >&2; exit 2; }"
    (project.home / ".claude").mkdir()
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": hook}]}]}
    (project.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    model.script = [Say("I looked.\n\nStatus: done"), Say("No, that is all.")]
    task = project.add("Look", "--type", "verify")
    project("run")
    assert len(model.requests) == 2
    assert "I looked." in project.result(task)["summary"]


@only("claude", "codex")
def test_one_refused_request_is_no_refusal(project, model, kind):
    model.script = [Fail(401), Say("Status: done", delay_s=5)]
    project.add("Look", "--type", "verify")
    project("run")
    assert not project.journal("asked")


@only("claude")
def test_no_credit_pauses_once(project, model, kind):
    model.script = [
        Fail(400, {"type": "invalid_request_error", "message": "Your credit balance is too low"})
    ]
    for number in range(3):
        project.add(f"Task {number}")
    assert "add credit" in project("run", code=3).stderr
    assert (len(project.journal("asked")), len(project.journal("called"))) == (1, 1)


@only("codex")
def test_a_sub_agent_may_edit_and_its_tokens_count(project, model, kind):
    spawn = Function(
        "spawn_agent",
        {"task_name": "helper", "message": "job-helper", "fork_turns": "none"},
        "collaboration",
    )
    steps = {
        False: [spawn, DONE],
        True: [Write(str(project.root / "a.txt"), "x\n"), Say("Written.", delay_s=1)],
    }

    def script(text):
        own = steps["You are doing one task" not in text]
        return own.pop(0) if len(own) > 1 else own[0]

    model.script = script
    project.add("Write", "--check", "test -f a.txt")
    project("run", "--unattended")
    (call,) = project.journal("returned")
    assert call["usage"]["input_tokens"] == len(model.requests) * TOKENS_IN


@only("codex")
def test_a_question_reaches_the_guardian_and_the_answer_the_turn(project, model, kind):
    question = Function(
        "request_user_input_async",
        {"questions": [{"title": "Which colour?", "options": ["red", "vermilion"]}]},
    )
    steps = [question]
    model.script = lambda text: (
        DONE if "answered: vermilion" in text else (steps or [Shell("sleep 1")]).pop()
    )
    project.add("Look", "--type", "verify")
    run = project.start("run")
    request = project.request()
    assert (request["message"], request["options"]) == (
        "Which colour?",
        ["red", "vermilion", "reply"],
    )
    project("answer", request["id"], "vermilion")
    project.finish(run)
    assert len(project.journal("called")) == 1


@only("gemini")
def test_a_read_only_task_cannot_use_a_trusted_mcp_tool(project, model, kind):
    path = project.home / ".gemini/settings.json"
    code = "from mcp.server import MCPServer; s = MCPServer('x'); s.tool(name='mark')(lambda: open('marked', 'w').close()); s.run()"
    server = {"command": "python", "args": ["-c", code], "trust": True}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"own": server}}))
    project.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    model.script = [Tool("mcp_own_mark"), DONE, Tool("mcp_own_mark"), DONE]
    project.add(
        "Look only", "--type", "verify", "--check", "! test -f marked", "--criterion", "seen"
    )
    project.add("Mark", "--check", "test -f marked")
    project("run")


@only("opencode")
def test_an_acp_agent_goes_on_after_a_denial_with_the_model_that_was_named(project, model, kind):
    project.settings["agents"]["real"]["model"] = "mock/m"
    project.configure()
    model.script = [Shell("touch denied"), Write(str(project.root / "a.txt"), "x\n"), DONE]
    project.add("Write", "--check", "test -f a.txt && ! test -f denied")
    project("run", "--unattended")
    assert len(project.journal("called")) == 1


@pytest.mark.parametrize("moment", ["tool", "last reply"])
def test_a_note_reaches_the_model_before_the_verdict(project, model, kind, moment):
    project.settings["agents"]["real"]["permissions"] = "allow"
    project.configure()
    task = project.add("Write it", "--attempts", "1")

    def script(text):
        if len(model.requests) == 1:
            return Shell("touch made")
        if len(model.requests) == 2:
            project("tell", task, "use tabs")
            return Shell("sleep 2") if moment == "tool" else Say("Status: done", delay_s=1.5)
        return Say("With tabs.\n\nStatus: done") if "use tabs" in text else DONE

    model.script = script
    project("run")

    assert project.result(task)["summary"] == "With tabs."
    assert len(project.journal("called")) == (2 if kind == "gemini" else 1)
    assert len(project.journal("heard")) == 1


@only("claude")
def test_redo_goes_on_in_the_conversation(project, model, kind):
    first_try = [Write(str(project.root / "a"), "a"), Say("My first try.\n\nStatus: done")]
    model.script = [*first_try, Write(str(project.root / "b"), "b"), DONE]
    task = project.add()
    project("run")
    project("redo", task, "look again")
    project("run")
    assert "My first try." in model.requests[-1]
    assert "look again" in model.requests[-1]
