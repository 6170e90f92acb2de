"""The guardian's commands, and the documents' on the command line."""

import json
import shutil
import sys

import click
import pytest

import layered
from layered.cli.main import COMMANDS, main


def test_init_notes_the_agents_on_path_and_starts_none(bare):
    for name in "gemini", "codex":
        (bare.bin / name).write_text('#!/bin/sh\ntouch "$NOTES/started"\n')
        (bare.bin / name).chmod(0o755)
    (bare.root / "sub").mkdir()

    bare("init", cwd=bare.root / "sub", LANG="zh_CN.UTF-8")

    assert 'language = "zh"\nagent = "codex"\n' in bare.read("layered.toml")
    assert "[agents.gemini]" in bare.read("layered.toml")
    assert "# 会话状态快照" in bare.read("session-state.md")
    assert "代理 gemini（gemini）" in bare("doctor").stdout
    assert not (bare.notes / "started").exists()
    control = next((bare.home / ".local/state/layered").iterdir())
    assert control.stat().st_mode & 0o777 == 0o700


def test_init_again_changes_nothing(project):
    project.add()
    before = project.read("layered.toml"), project.read("session-state.md")

    project("init", "--lang", "zh")

    assert (project.read("layered.toml"), project.read("session-state.md")) == before


def test_the_workspace_is_found_from_below_but_not_past_the_git_top_level(project):
    task = project.add()
    deep = project.write("a/b/file", "").parent
    assert task in project("list", cwd=deep).stdout
    assert task in project("list", "-w", project.ws, cwd=project.home).stdout
    assert task in project("list", cwd=project.home, LAYERED_WORKSPACE=str(project.ws)).stdout

    project.git("init", "-q", "a")
    assert "no workspace here" in project("list", cwd=deep, code=2).stderr


def test_a_copied_workspace_reads_at_once_and_runs_once_trusted(project, tmp_path):
    task = project.add("Look", "--type", "verify", "--check", "touch ran")
    copy = shutil.copytree(project.root, tmp_path / "copy")

    assert task in project("list", cwd=copy).stdout
    assert "layered trust" in project("run", cwd=copy, code=2).stderr
    assert not (copy / "ran").exists()
    project("trust", cwd=copy)
    project("run", cwd=copy)
    assert (copy / "ran").exists()


def test_doctor_says_what_is_missing(project):
    assert "no agent is set up" in project("doctor").stdout
    project.configure(agent="codex")
    assert "npm install -g @openai/codex" in project("doctor", code=1).stdout
    project.configure(attempts=0)
    assert "layered.toml:6: attempts" in project("doctor", code=1).stdout


def test_status_show_and_log_tell_the_story(project):
    project.agent("echo x > a; printf 'I \\033[31mdid\\033]0;title\\007 it\\nStatus: done\\n'")
    assert "layered add" in project.json("status", "--json")["next"]
    task = project.add("Do it", "--check", "echo fine")
    assert "Next: layered run" in project("status").stdout
    follower = project.start("log", task, "-f")

    project("run")

    project.finish(follower)
    assert "✅ done (checked)" in project.note("background")
    assert project.json("status", "--json")["counts"] == {"done": 1}
    assert "| checked | exit 0: `fine` |" in project("show", task).stdout
    shown = project.json("show", task, "--json")
    assert (shown["state"], shown["result"]["summary"]) == ("done", "I did it")
    events = [json.loads(line) for line in project("log", task, "--json").stdout.splitlines()]
    assert [e for e in events if "seq" in e] == [
        j for j in project.journal() if j.get("task") == task
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["show", "T-1"], 2, "there is no task T-1"),
        (["show", "../x"], 2, "there is no task"),
        (["answer", "R-9", "allow"], 2, "there is no request"),
        (["add", " "], 2, "give a TITLE"),
        (["add", "x", "--agent", "nobody"], 2, "[agents.nobody]"),
        (["add", "x", "--timeout", "5"], 2, "give it a unit"),
        (["add", "x", "--check", "a\nb"], 2, "one line"),
        (["add", "x", "--mode", "checks"], 2, "all commands"),
        (["add", "--file", "gone.md"], 2, "gone.md: error"),
        (["check", "workspace"], 2, "this is a folder"),
        (["render"], 1, "<stdin>:1: error"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(project, arguments, code, text):
    assert text in project(*arguments, code=code).stderr
    assert project.states() == {}


def test_a_task_in_the_wrong_state_is_left_alone(project):
    task = project.add()
    assert "has not ended" in project("retry", task, code=1).stderr
    assert "no verdict" in project("accept", task, code=1).stderr
    project("cancel", task)
    assert "ended already" in project("cancel", task, code=1).stderr


def test_check_parse_and_render_need_no_workspace(bare):
    bad = bare.write("bad.md", "# Task: x\n\n- **Priority**: soon\n")
    good = bare.write("good.md", "# Task: x\n## Goal\nA | B\n## Criteria\n- [ ] ok: `$ true`\n")

    assert bare("check", "good.md", "bad.md", code=1).stdout == (
        "bad.md:3: error: unknown priority 'soon'\n  fix: write one of P0, P1 and P2\n"
    )
    assert bare.json("parse", bad, code=1)["diagnostics"][0]["line"] == 3
    parsed = bare("parse", good).stdout
    chinese = bare("render", "--lang", "zh", input=parsed).stdout
    assert "## 完成标准" in chinese
    assert json.loads(bare("parse", "-", input=chinese).stdout) == json.loads(parsed) | {
        "language": "zh"
    }


def test_every_command_has_help_and_the_overview_an_example(bare):
    overview = bare("--help").stdout
    assert 'layered add "Fix the failing date test" --check "pytest -q"' in overview
    for name in (name for group in COMMANDS.values() for name in group):
        assert "-w, --workspace" in click.Context(main.get_command(None, name)).get_help()
    assert "Usage: layered add" in bare("add", "-h").stdout


def test_the_public_names_all_load():
    assert all(getattr(layered, name) for name in layered.__all__)


def test_a_workspace_at_the_top_of_the_project_keeps_the_projects_files(bare):
    bare.write(".gitignore", "mine")
    bare.write("report.md", "Sales\n")
    bare.write("session-state.md", "# Session state\n")

    bare("init")
    bare("add", "x")
    bare("report")

    assert (bare.root / ".gitignore").read_text().startswith("mine\n/journal.jsonl\n")
    assert (bare.root / "report.md").read_text() == "Sales\n"
    assert "tasks" not in bare.git("status", "--porcelain")


@pytest.mark.parametrize("command", ["list", "status"])
def test_a_quick_look_does_not_load_the_markdown_parser(project, command):
    project.add()
    loads = "-X", "importtime", "-m", "layered", command
    imported = project(*loads, program=sys.executable).stderr
    assert ("layered.app.views.queries" in imported, "markdown_it" in imported) == (True, False)
