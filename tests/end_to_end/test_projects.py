"""Small projects of the kinds that people have, run on three lanes with only what `init` wrote."""

import json
import shutil
import sys

import pytest

from tests.support.project import DONE, Project
from tests.support.real_clis import require
from tests.support.repository import NAME, SAY_DONE, commit_file, files_on, problems, trees


def init_with_agent(project, script):
    """`init`, and then only an agent is added to the settings that it wrote."""
    said = project("init").stdout
    (project.notes / "agent.sh").write_text("PROMPT=$(cat); " + NAME + script + SAY_DONE)
    with (project.ws / "layered.toml").open("a") as settings:
        settings.write(
            f'[agents.mine]\nkind = "command"\ncommand = ["sh", "{project.notes}/agent.sh"]\n'
        )
    return said


def test_python_with_an_editable_virtual_environment_and_a_generated_file(bare):
    bare.write(".gitignore", ".venv\n_version.py\n.env\n__pycache__\n")
    bare.write("src/app/__init__.py", "from app._version import version\n")
    bare.write("tests/__init__.py", "")
    bare.write(
        "tests/test_app.py",
        "import unittest, app\nclass T(unittest.TestCase):\n  def test(self): assert app.version\n",
    )
    bare.commit()
    bare.write("src/app/_version.py", "version = 1\n")
    bare.write(".env", "KEY=1\n")
    bare.finish(bare.start("-m", "venv", "--without-pip", ".venv", program=sys.executable))
    site = next(bare.root.glob(".venv/lib/*/site-packages"))
    (site / "_app.pth").write_text(f"{bare.root}/src\n")
    bare.write(
        ".venv/bin/tool", f"#!{bare.root}/.venv/bin/python\nimport sys; print(sys.prefix)\n"
    ).chmod(0o755)
    bare.env["PATH"] = f"{bare.root}/.venv/bin:{bare.env['PATH']}"
    installs = "touch $(tool)/lib/python*/site-packages/_app.pth $(tool)/installed; echo 2 >> .env"
    said = init_with_agent(bare, f"echo 'x = 1' > src/app/$name.py; {installs}")
    assert "must keep green: .venv/bin/python -m unittest" in said
    for name in "a", "b", "c", "d":
        bare.add(name, "--check", f"python -I -c 'import app.{name}' && test $(wc -l < .env) -le 2")
    assert bare("run", "--jobs", 3).stdout.count("✅") == 4
    assert [name for name in files_on(bare) if name.startswith("src")] == [
        f"src/app/{name}.py" for name in ("__init__", "a", "b", "c", "d")
    ]
    assert not (bare.root / ".venv/installed").exists()
    assert (bare.root / ".env").read_text() == "KEY=1\n"
    assert len(trees(bare)) <= 3


def test_node_with_a_dependency_and_hooks_as_husky_installs_them(bare):
    (bare.bin / "npm").symlink_to(require(shutil.which("npm"), "npm is not installed"))
    bare.env["npm_config_update_notifier"] = "false"
    package = {
        "scripts": {"test": "node --test"},
        "dependencies": {"dep": "file:dep"},
    }
    bare.write("package.json", json.dumps(package))
    bare.write("dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    bare.write("dep/index.js", "")
    bare.write("dep.test.js", "require('node:test')('loads', () => require('dep'))\n")
    bare.write(".gitignore", "node_modules\n")
    bare.write(".husky/pre-commit", "node -e \"require('dep')\" && echo ran >> $NOTES/hook\n")
    bare("install", "--offline", "--no-audit", program="npm")
    bare.commit()
    bare.write(".husky/_/.gitignore", "*")
    bare.write(".husky/_/pre-commit", '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"\n').chmod(
        0o755
    )
    bare.git("config", "core.hooksPath", ".husky/_")
    said = init_with_agent(bare, "touch $name.js")
    assert "must keep green: npm test" in said
    assert "Each worktree is set up with: npm install --no-save" in said
    for name in "a", "b", "c":
        bare.add(name, "--check", f"node -e \"require('dep'); require('./{name}')\"")
    assert bare("run", "--jobs", 3).stdout.count("✅") == 3
    assert bare.note("hook") == "ran\n" * 3


def test_a_submodule_is_there_and_an_edit_in_it_lands(bare, tmp_path):
    library = Project(tmp_path / "library")
    bare.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    bare.commit()
    init_with_agent(bare, "test $name = edit && echo more >> lib/README.md; cp lib/README.md $name")
    bare.add("a", "--check", "grep hello lib/README.md")
    edit = bare.add("edit", "--check", "grep more lib/README.md")
    bare.add("after", "--after", edit, "--check", "grep more after")
    assert bare("run", "--jobs", 3).stdout.count("✅") == 3
    assert (bare.root / "lib/README.md").read_text() == "hello\nmore\n"
    assert bare.git("status", "--porcelain", "--", ":!workspace") == ""
    assert "push that before you push the project" in problems(bare, edit)
    assert "+more" in bare("diff", edit).stdout


def test_each_use_of_a_tree_starts_from_the_same_state(project):
    commit_file(project, ".gitignore", "dist\nbuild\n")
    project.write("dist/stale", "x")
    project.agent(f"ls -A > $NOTES/$LAYERED_TASK_ID; {DONE}")
    check = "test ! -e dist && mkdir dist && touch dist/x litter"
    project.add("One", "--check", check)
    project("run", "--jobs", 2)
    project.write("build/needed", "x")
    project.configure(worktree={"copy": ["build"]})
    second = project.add("Two", "--check", check)
    project("run", "--jobs", 2)
    assert project.note(second).split() == [".git", ".gitignore", "README.md", "build", "work.txt"]
    assert len(trees(project)) == 1


@pytest.mark.parametrize("command", [["run", "--jobs", 2], ["doctor"]])
def test_preflight_says_what_a_worktree_lacks_before_any_call(project, command):
    commit_file(project, ".gitignore", "build\n")
    project.write("build/lib.so", "x")
    project.agent()
    project.configure(checks={"final": ["cat build/lib.so"]})
    project.add()
    done = project(*command, code=1 if command == ["doctor"] else 3)
    assert "A worktree lacks these ignored files: build" in done.stdout + done.stderr
    assert project.prompts() == []
    project.configure(worktree={"copy": ["build"]})
    project(*command)


def test_a_check_that_fails_in_the_checkout_too_stops_nothing(project):
    project.agent()
    project.configure(checks={"final": ["false"]})
    project.add()
    assert "fails in your checkout too" in project("run", "--jobs", 2).stderr


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_submodule_follows_on_its_branch_or_is_in_the_way(bare, tmp_path, is_edited):
    library = Project(tmp_path / "library")
    bare.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    bare.commit()
    if is_edited:
        bare.write("lib/README.md", "mine\n")
    init_with_agent(bare, "echo more >> lib/README.md")
    bare.add()
    bare("run", "--jobs", 3, code=None)
    assert bool(bare.git("branch", "--list", "layered/integration")) == is_edited
    assert (bare.root / "lib/README.md").read_text() == ("mine\n" if is_edited else "hello\nmore\n")
    assert bare.git("-C", "lib", "branch", "--show-current") == "main\n"


@pytest.mark.parametrize(("then", "code"), [("true", 0), ("echo more >> lib/README.md", 1)])
def test_a_new_submodule_lands_or_fails_only_its_task(bare, tmp_path, then, code):
    library = Project(tmp_path / "library")
    add = f"git -c protocol.file.allow=always submodule add -q {library.root} lib"
    init_with_agent(bare, f"{add}; {then}")
    bare.add("Add", "--attempts", 1)
    bare("run", "--jobs", 3, code=code)
    assert ("lib" in files_on(bare)) == (code == 0)
