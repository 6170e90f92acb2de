"""`init` and `doctor` try commands in a scratch tree, and only what ran tests is written."""

import json
import tomllib
from contextlib import closing

from tests.support import languages
from tests.support.project import DONE
from tests.support.terminal import Terminal


def written(project):
    return tomllib.loads(project.read("layered.toml"))


def test_a_runner_does_not_watch_and_a_linter_that_rewrites_is_left_out(bare):
    languages.link(bare, ["npm"])
    bare.env["npm_config_update_notifier"] = "false"
    scripts = {"test": "sh runner.sh --watchAll", "lint": "echo tidy > README.md"}
    bare.write("package.json", json.dumps({"scripts": scripts}))
    bare.write("runner.sh", 'test "$2" = --watchAll=false && echo "Passed: 3"')
    bare.commit()
    assert "Trying: npm run lint\n  ✗ it changes README.md" in bare("init").stderr
    assert written(bare)["checks"]["always"] == ["npm test -- --watchAll=false"]
    assert bare.git("status", "--porcelain", "--ignored", "--", ":!workspace") == ""
    assert bare.git("worktree", "list").count("\n") == 1


def test_an_agents_proposal_is_tried_and_works_in_a_fresh_clone(bare):
    bare.write("suite.sh", "echo 2 tests passed")
    bare.write(".gitignore", "vendor\n")
    bare.commit()
    bare.write(bare.bin / "composer", "mkdir -p vendor; cp suite.sh vendor/").chmod(0o755)
    setup, check = "composer install", "sh vendor/suite.sh"
    proposal = json.dumps({"setup": [setup, "false"], "tests": ["true", check]}, indent=1)
    reply = {"type": "result", "subtype": "success", "result": f"```json\n{proposal}\n```"}
    script = f'#!/bin/sh\nread -r line\ncat <<"END"\n{json.dumps(reply)}\nEND\n'
    bare.write(bare.bin / "claude", script).chmod(0o755)
    with closing(Terminal(bare)) as terminal:
        terminal.type("layered init")
        terminal.wait_for("in one read-only call? [y/n]")
        terminal.type("y")
        terminal.wait_for("Next:")
        assert "✗ it ran no test" in terminal.screen()
    checks, worktree = written(bare)["checks"], written(bare)["worktree"]
    assert (checks, worktree) == ({"always": [check]}, {"setup": [setup]})
    assert not (bare.root / "vendor").exists()
    bare.agent(DONE)
    bare.configure(checks=checks, worktree=worktree)
    bare.add("Work", "--check", "test -f work.txt")
    assert "✅" in bare("run").stdout


def test_doctor_repeats_the_trial(project):
    project.write("test_a.py", "def test_a():\n    assert True\n")
    project.commit()
    assert '[checks] always = ["python -m pytest -q"]' in project("doctor").stdout
    project.configure(checks={"always": ["true", "echo tidy > README.md; false"]})
    done = project("doctor")
    assert "Trying: true\n  ✓ it took" in done.stderr
    assert "these checks change tracked files: echo tidy" in done.stdout
    assert (project.root / "README.md").read_text() == "hello\n"
