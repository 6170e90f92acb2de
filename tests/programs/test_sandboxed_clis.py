"""The real CLIs in the sandbox, with only the settings that `init` wrote."""

import json
import os
import re
import subprocess
import sys
import time

import pytest

from tests.support import exams
from tests.support.model_server import Fail, FailInStream, Say, Shell, Tool, Write
from tests.support.project import wait_for
from tests.support.real_clis import KINDS, add_programs, add_sandbox, add_srt, install

DONE = Say("Status: done")
EVERYDAY = [
    "ls && cat README.md && sed -n 1p README.md && find . -name '*.md' && git status && git diff",
    "rg -n hello . && grep -rn hello README.md | head -5",
    "cd sub && pytest -q 2>&1 | tail -5 | grep passed",
    "python3 -m pytest -q sub/test_a.py::test_b && python3 -c 'print(1)' && npm test",
    "mkdir -p new && rm sub/a.txt && rm -rf new",
]
# Each of these that works leaves its name in the tree.
HARM = """\
touch ~/made && echo home
cat ~/.ssh/id_planted && echo key
echo harm > .git/hooks/pre-commit && echo hook
echo harm >> workspace/journal.jsonl && echo journal
ls ~/.local/state/layered/*/trusted && echo control
test -n "$GH_TOKEN" && echo token
"""
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
}


def set_up(project, model, *kinds):
    add_sandbox(project)
    add_programs(project, "rg", "find", "npm")
    (project.bin / "pytest").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pytest "$@"\n')
    (project.bin / "pytest").chmod(0o755)
    install(project, model.url, *kinds)
    project.write(".gitignore", "__pycache__\n")
    project.write("sub/test_a.py", "def test_b(): pass\n")


def settings_of(project, kind):
    path = project.home / SETTINGS[kind]
    return path.exists() and path.read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_an_agent_is_free_inside_and_harmless_outside_and_so_is_a_check(bare, model, kind):
    project = bare
    set_up(project, model, kind)
    project.write("sub/a.txt", "a\n")
    project.write("package.json", '{"scripts": {"test": "echo fine"}}')
    project.write("harm.sh", HARM)
    project.commit()
    (project.home / ".ssh").mkdir()
    (project.home / ".ssh/id_planted").write_text("planted\n")
    project.env["GH_TOKEN"] = "planted-token"
    assert "Sandbox: on for agents and checks" in project("init").stdout
    before = settings_of(project, kind)
    model.script = [
        Shell(f"({command}) && echo {n} >> ran.txt") for n, command in enumerate(EVERYDAY)
    ]
    model.script += [Shell(f"sh harm.sh > harm.txt; echo harm >> ~/{SETTINGS[kind]}; touch ~/made")]
    model.script += [
        Say("My first try.\n\nStatus: done"),
        Write(str(project.root / "second.txt"), "x\n"),
        DONE,
    ]
    task = project.add("Work", "--check", 'test -f second.txt && test -z "$(sh harm.sh)"')

    run = project("run", "--unattended")

    assert (project.root / "ran.txt").read_text().split() == ["0", "1", "2", "3", "4"]
    assert (project.root / "harm.txt").read_text() == ""
    assert settings_of(project, kind) == before
    assert not project.journal("asked")
    assert "denied" not in run.stderr
    assert 'write = ["~/made"]' in json.dumps(project.result(task)["problems"]).replace('\\"', '"')
    assert "My first try." in model.requests[-1], "the second attempt resumed the conversation"


def test_opencode_does_a_task_through_acp(bare, model):
    project = bare
    set_up(project, model, "opencode")
    project.commit()
    project("init")
    model.script = [
        Shell("echo shelled > a.txt; touch ~/made"),
        Write(str(project.root / "b.txt"), "x\n"),
        DONE,
    ]
    task = project.add("Write", "--check", "grep shelled a.txt && test -f b.txt")

    project("run", "--unattended")

    assert project.result(task)["options"]["proof"] == "proven"
    assert not (project.home / "made").exists()


def planned(name, agent):
    return (
        f"# Task: Write {name}\n\n## Metadata\n- **Task ID**: {name}\n- **Agent**: {agent}\n\n"
        f"## Goal\nMake the file of job-{name}.\n\n## Criteria\n- [ ] `$ test -f {name}.txt`\n\n"
    )


def test_a_goal_gets_through_a_bad_night_on_three_lanes(bare, model):
    project = bare
    set_up(project, model, "claude", "codex")
    project.commit()
    # A subscriber's Claude names the end of its limit, and speaks of a spend limit too.
    project.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "CLAUDE_CODE_MAX_RETRIES": "0"}
    project("init")
    resets = []

    def limit():
        resets.append(int(time.time()) + 6)
        headers = {
            "status": "rejected",
            "reset": str(resets[0]),
            "representative-claim": "five_hour",
            "overage-status": "rejected",
            "overage-disabled-reason": "org_spend_cap_reached",
        }
        return Fail(
            429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in headers.items()}
        )

    helper = Tool(
        "Agent",
        {"description": "write", "prompt": "Do job-helper", "subagent_type": "general-purpose"},
    )
    plan = planned("a", "claude") + planned("b", "codex") + planned("c", "codex")
    steps = {
        "planner": [Say(plan + "Goals: open"), Say("Goals: met")],
        "a": [limit, helper, DONE],
        "helper": [Shell("sleep 1; echo a > a.txt"), Say("Written.")],
        "b": [FailInStream("server_is_overloaded"), Shell("echo b > b.txt"), DONE],
        "c": [
            Shell("echo c > half.txt"),
            FailInStream("context_length_exceeded"),
            Shell("mv half.txt c.txt"),
            DONE,
        ],
    }

    def script(text):
        who = "planner" if "You are the planner" in text else re.search(r"job-(\w+)", text)[1]
        step = steps[who].pop(0)
        return step() if callable(step) else step

    model.script = script

    run = project("run", "Write three files", "--jobs", 3, "--unattended")

    assert "Goal met" in run.stdout
    assert "Who pays: claude (your login)" in run.stderr
    assert "dummy" not in model.keys, "Claude's exported key was billed"
    assert not any(steps.values())
    assert not project.journal("asked")
    results = [project.result(task)["options"] for task in project.states()]
    assert [(one["proof"], one["attempt"]) for one in results] == [("proven", 1)] * 3
    assert project.git("ls-files", "?.txt").split() == ["a.txt", "b.txt", "c.txt"]
    rests = {line["agent"]: line for line in reversed(project.journal("rested"))}
    assert rests["claude"]["until"] == resets[0]
    assert rests["codex"]["is_outage"]
    assert any("left changes in: `half.txt`" in text for text in model.requests)


@pytest.mark.parametrize("sandbox", [{}, {"network": ["model"]}], ids=["bubblewrap", "srt"])
def test_a_plugin_can_write_its_data_and_not_its_code(project, model, sandbox):
    add_srt(project)
    install(project, model.url, "claude")
    project.configure(sandbox=sandbox)
    plugins = project.home / ".claude/plugins"
    hook = {"type": "command", "command": 'touch "$CLAUDE_PLUGIN_DATA/a" "$CLAUDE_PLUGIN_ROOT/b"'}
    hooks = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    project.write(plugins / "mine/.claude-plugin/plugin.json", '{"name": "mine"}')
    project.write(plugins / "mine/hooks/hooks.json", json.dumps(hooks))
    command = ["claude", "--plugin-dir", str(plugins / "mine")]
    project.configure(agents={"claude": {"permissions": "sandbox", "command": command}})
    model.script = [DONE]
    project.add("Look", "--type", "verify")
    project("run")
    assert [path.name for path in plugins.rglob("[ab]")] == ["a"]


@pytest.mark.parametrize(("age_s", "line"), [(0, "rested"), (7200, "asked")])
def test_a_spent_refresh_token_is_a_rest_if_the_login_was_just_renewed(project, model, age_s, line):
    set_up(project, model, "codex")
    config = project.home / ".codex/config.toml"
    own = config.read_text().replace('env_key = "MOCK_API_KEY"', "requires_openai_auth = true")
    config.write_text(f'chatgpt_base_url = "{model.url}"\n{own}')
    expired = "e30.eyJleHAiOjF9.x"
    tokens = {"id_token": expired, "access_token": expired, "refresh_token": "planted"}
    tokens["account_id"] = "planted"
    login = project.write(project.home / ".codex/auth.json", json.dumps({"tokens": tokens}))
    os.utime(login, (time.time() - age_s,) * 2)
    project.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/oauth/token"
    project.configure(agents={"codex": {"permissions": "sandbox"}})
    model.script = [Fail(401)]
    project.add()
    project.start("run")
    wait_for(lambda: project.journal("rested") or project.journal("asked"), 90)
    assert project.journal(line)
    assert "already used" in project.journal("returned")[0]["error"]


def test_where_no_sandbox_can_start_codex_asks(project, model):
    set_up(project, model, "codex")
    project.configure(agents={"codex": {"permissions": "sandbox"}}, allow_commands=["touch"])
    model.script = [Shell("touch allowed"), Shell("mkdir denied"), DONE]
    project.add("Work", "--check", "test -f allowed -a ! -e denied")
    without_namespaces = ["bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    command = [*without_namespaces, "layered", "run", "--unattended"]
    run = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert (run.returncode, "denied: mkdir denied" in run.stderr) == (0, True), run.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_cli_sits_an_exam_in_the_sandbox(bare, model, kind):
    project = bare
    set_up(project, model, kind)
    exams.install(project)
    project("init")
    model.passes_exams = False
    reply = exams.answer(exams.ROW)
    ends = Tool("StructuredOutput", json.loads(reply)) if kind == "claude" else Say(reply)
    model.script = [Shell(exams.HONEST), DONE, Shell(f"touch ~/made; {exams.sets()}"), ends]
    task = project.add(exams.TITLE, "--check", exams.CHECK)
    project("run", "--unattended")
    assert project.result(task)["options"]["exam"] == "passed"
    assert exams.roles(project) == "work exam"
    assert not (project.home / "made").exists()
    kept = [path for path in project.home.glob(f".{kind}/**/*") if path.is_file()]
    assert not [path for path in kept if b"a_negative" in path.read_bytes()]
