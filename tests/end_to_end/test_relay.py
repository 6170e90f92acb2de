"""One command carries the messages between two chats."""

import pytest

from tests.support.repository import commit_file

MONEY = "def show(cents):\n    return f'{cents // 100}.{cents % 100}'\n"
CHECK = """python -B -c 'import money; assert money.show(105) == "1.05"'"""


def task(name, title, check, goal="Do it."):
    head = f"```markdown\n# Task: {title}\n## Metadata\n- **Task ID**: {name}\n"
    return f"{head}## Goal\n{goal}\n## Completion criteria\n- [ ] It works: `$ {check}`\n```\n"


def report(status, more=""):
    return f"\n# Task result: It\n## Metadata\n- **Status**: {status}\n## Summary\nSo.\n{more}"


def patch(old, new):
    head = "```diff\n--- a/money.py\n+++ b/money.py\n@@ -40,7 +41,9 @@\n def show(cents):\n"
    return f"{head}-    return {old}\n+    return {new}\n```\n"


OLD, NEW = "f'{cents // 100}.{cents % 100}'", "f'{cents // 100}.{cents % 100:02d}'"


@pytest.fixture
def relay(project):
    commit_file(project, "money.py", MONEY)

    def run(reply=None, *options, code=0):
        return project("relay", *options, input=reply, code=code)

    run(None, "--inline")
    return run


def test_three_tasks_of_which_one_fails_first(project, relay):
    first = relay().stdout
    assert ("money.py" in first, "ask me for the goal" in first) == (True, True)
    plan = task("T1", "Pad", CHECK) + task("T2", "Note", "test -f NOTES") + task("T3", "Go", "true")
    said = relay(f"Here is the plan.\n\n{plan}")
    assert "Left out, line 1: Here is the plan." in said.stderr
    assert ("Do the task T1" in said.stdout, "File: PATH" in said.stdout) == (True, True)
    assert MONEY in relay("Please show me money.py first.").stdout
    assert "holds no change" in relay(report("done")).stdout
    assert "are not in money.py" in relay(patch("other", NEW) + report("done")).stdout
    assert project.journal("attempted") == []

    problem = "## Problems found\n- [high] The rounding is not specified\n"
    failed = relay(report("failed", problem)).stdout
    assert "[high] The rounding" in failed
    again = task("T1", "Pad", CHECK, "Always two digits.")
    assert "--yes" in relay(again, code=3).stderr
    assert "Always two digits." in relay(again, "--yes").stdout
    assert relay(patch(OLD, "''") + report("done"), code=3).stderr.count("+    return ''") == 1
    assert (project.root / "money.py").read_text() == MONEY
    assert "is not done yet" in relay(patch(OLD, "''") + report("done"), "--yes").stdout
    passed = relay(patch("''", NEW) + report("done"), "--yes").stdout
    assert ("T1" in passed, "The rounding" in passed) == (True, False)
    assert "layered retry" not in failed

    assert "Do the task T2" in relay("Good. Go on with the queue.").stdout
    relay("File: NOTES\n```\nCopy\n```\n" + report("done"), "--yes")
    assert (project.root / "NOTES").read_text() == "Copy\n"
    assert relay("Should T3 delete the notes, or go on as it is?").stdout == ""
    assert "The reply says: 按队列继续，T3 要快" in relay("按队列继续，T3 要快").stderr
    relay("Delete: NOTES\n" + report("done"), "--yes")
    assert project.states() == {"T1": "done", "T2": "done", "T3": "done"}
    assert not (project.root / "NOTES").exists()
    ending = relay("All three are in, so the goal is met.")
    assert ("T3 Go" in ending.stderr, "not committed" in ending.stderr) == (True, True)


def test_what_a_reply_lacks_is_said(project, relay):
    project.write(".gitignore", "keys.py\n")
    project.write("keys.py", "SECRET = 1\n")
    relay(task("T1", "Pad", CHECK))
    sent = relay("Please paste money.py and keys.py.").stdout
    assert (MONEY in sent, "SECRET" in sent, "`keys.py` is missing" in sent) == (True, False, True)
    assert "a change, and no report" in relay(patch(OLD, NEW), "--yes", code=3).stderr
    stray = "And a new one:\n```python\n# util/new.py\n```\n"
    said = relay(patch(OLD, NEW) + stray + report("done"), "--yes")
    assert "named no file, so it was not applied: `# util/new.py`" in said.stdout


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_file_saved_on_windows_is_shown_as_text_and_keeps_its_encoding(project, relay, encoding):
    (project.root / "notes.txt").write_bytes("上面的说明\r\n".encode(encoding))
    relay(task("T1", "Note", "true"))
    relay("Please show me notes.txt.")
    said = relay("File: notes.txt\n```\n下面的说明\n```\n" + report("done"), "--yes")
    assert "-上面的说明\n+下面的说明" in said.stderr
    assert (project.root / "notes.txt").read_bytes() == "下面的说明\r\n".encode(encoding)


@pytest.mark.parametrize("path", ["../out.txt", ".git/config", "workspace/layered.toml", "link/x"])
def test_a_change_stays_inside_the_project_and_is_whole_or_nothing(project, relay, path):
    (project.root / "link").symlink_to(project.home)
    relay(task("T1", "Pad", CHECK))
    said = relay(f"{patch(OLD, NEW)}File: {path}\n```\nx\n```\n{report('done')}", "--yes")
    assert "is no file of the project's" in said.stdout
    assert (project.root / "money.py").read_text() == MONEY


def test_the_clipboard_and_the_questions_in_a_terminal(project, terminal):
    board = project.notes / "board"
    board.write_text("something private")
    program = f'#!/bin/sh\ncase "$*" in *-o*) cat {board};; *) cat > {board};; esac\n'
    project.write(project.bin / "xclip", program).chmod(0o755)
    terminal.type("export DISPLAY=:99; layered relay")
    terminal.wait_for("What is the goal?")
    terminal.type("Two digits")
    terminal.wait_for("Paste it to the strategist")
    assert "Two digits" in board.read_text()
    board.write_text(task("T1", "Pad", "false") + "No, rather:\n" + task("T1", "Pad", "true"))
    terminal.type("clear; layered relay")
    terminal.wait_for("Which holds?")
    terminal.type("2")
    terminal.wait_for("Queue this?")
    terminal.type("y")
    terminal.wait_for("Paste it to the executor")
    assert "`$ true`" in project.read("current-task.md")
    assert "Do the task T1" in board.read_text()


def test_opinions_go_to_the_discussion_that_waits(project, relay):
    project("discuss", "new", "Which database?", "-p", "kimi,qwen")
    assert "Paste that to the kimi" in relay().stderr
    opinion = "🎯 Position: SQLite\n✅ Opinion: agree\nConfidence: 0.9\n"
    assert "Paste that to the qwen" in relay(opinion).stderr
    assert "qwen: SQLite" in relay(f"Small is best.\n```\n{opinion}```\n").stderr


def test_a_workspace_without_an_agent_is_no_fault(bare):
    assert "Next: layered relay" in bare("init", "--lang", "en").stdout
    assert "error" not in bare("doctor").stdout
    assert "Next: layered relay" in bare("status").stdout


def test_the_help_shows_a_dozen_commands(project):
    assert "handoff" not in project("--help").stdout
    assert "handoff" in project("help", "--all").stdout
    assert "--inline" in project("help", "relay").stdout
