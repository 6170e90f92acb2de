"""Taking a task's change out."""

import re
import shutil

import pytest

from tests.end_to_end.test_planning import MET, planner, plans, task
from tests.support.project import wait_for

# A task's title is the line that it changes, and the new text.
EDITS = """
set -- $(echo "$PROMPT" | sed -n 's/^# Task: //p' | head -1)
sed -i "$1s/.*/$2/" lines.txt; echo $2 > $2.txt; echo Status: done
"""
WAYS = {"in place": [], "landed": ["--jobs", "2"], "on a branch": ["--branch", "night"]}


@pytest.fixture
def lined(project):
    project.write("lines.txt", "".join(f"{n}\n" for n in range(1, 21)))
    project.agent(EDITS)
    project.commit()
    return project


def words(project, way="in place"):
    text = (project.root / "lines.txt").read_text()
    if way == "on a branch":
        text = project.git("show", "night:lines.txt")
    return [line for line in text.split() if not line.isdigit()]


@pytest.mark.parametrize("way", ["in place", "on a branch"])
def test_undo_leaves_later_work_the_users_edits_and_history(lined, way):
    first = lined.add("2 apple")
    second = lined.add("10 pear", "--after", first)
    lined("run", *WAYS[way])
    lined.write("README.md", "mine\n")
    lined.configure(checks={"always": ["test -f apple.txt", "test -f pear.txt"]})
    before = lined.git("rev-list", "--branches", "--", "lines.txt").split()

    said = lined("undo", first, "too sour")

    assert words(lined, way) == ["pear"]
    assert not (lined.root / "apple.txt").exists()
    assert (lined.root / "README.md").read_text() == "mine\n"
    assert set(before) <= set(lined.git("rev-list", "--branches").split())
    assert "✗ test -f apple.txt\n✓ test -f pear.txt" in said.stdout
    assert second in said.stderr
    assert lined.states() == {first: "undone", second: "done"}
    assert lined.state_file()["completed"][0]["output"] == "too sour"
    assert re.search(rf"↩️ undone \*\*{first}\*\* 2 apple.*\n  - too sour", lined("report").stdout)
    assert "undone already" in lined("undo", first, code=1).stderr

    lined("retry", first)
    lined("run", *WAYS[way])
    assert words(lined, way) == ["apple", "pear"]
    lined("undo", first)
    assert words(lined, way) == ["pear"]


@pytest.mark.parametrize("way", ["in place", "landed"])
def test_a_conflict_changes_nothing_and_dependants_go_too(lined, way):
    first = lined.add("2 apple")
    second = lined.add("2 pear", "--after", first)
    lined("run", *WAYS[way])
    third = lined.add("3 plum", "--after", second)

    refused = lined("undo", first, code=1).stderr
    assert ("lines.txt" in refused, "--dependants" in refused) == (True, True)
    assert (words(lined), lined.states()[first]) == (["pear"], "done")
    assert (lined.root / "apple.txt").exists()

    lined("undo", first, "--dependants")
    assert words(lined) == []
    assert lined.states() == {first: "undone", second: "undone", third: "cancelled"}


def test_a_task_that_was_reverted_by_hand_and_one_that_was_committed(lined):
    lined.configure(commit=True)
    lined.commit()
    first, second = lined.add("2 apple"), lined.add("10 pear")
    lined("run")
    lined.git("revert", "--no-edit", "HEAD")
    assert "No file had to change" in lined("undo", second).stdout
    lined("undo", first, "no")
    assert lined.git("log", "-1", "--format=%B").split("\n\n")[:2] == ['Revert "2 apple"', "no"]
    assert (words(lined), lined.git("status", "--porcelain")) == ([], "")


@pytest.mark.parametrize(("way", "step"), [("in place", "-m -u"), ("landed", "--ff-only")])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_kill_half_way_is_said_and_the_same_command_finishes(lined, way, step, has_run):
    name = lined.add("2 apple")
    lined("run", *WAYS[way])
    git, real = lined.bin / "git", shutil.which("git")
    git.unlink()
    before_kill = f'{real} "$@"; ' if has_run else ""
    kill = f'case "$*" in *"-C {lined.root} "*"{step}"*) {before_kill}kill -9 $PPID; exit;; esac'
    git.write_text(f'#!/bin/sh\n{kill}\nexec {real} "$@"\n')
    git.chmod(0o755)
    lined.finish(lined.start("undo", name), -9)
    git.write_text(f'#!/bin/sh\nexec {real} "$@"\n')

    assert lined.states() == {name: "undone"}
    assert lined.json("status", "--json")["next"] == f"layered undo {name}"
    lined("undo", name)
    assert (words(lined), lined.json("status", "--json")["problems"]) == ([], [])


def test_the_goal_is_met_no_more_and_the_next_planner_knows_why(project):
    planner(project, task("csv") + "Goals: open", MET)
    project("run", "Export")
    (name,) = project.states()
    project("undo", name, "--reason", "we export JSON")
    assert wait_for(project.state_file)["goals"] == [{"text": "Export", "checked": False}]
    project("run", "Export better")
    assert "↩️ undone we export JSON" in plans(project)[-1]


def test_an_edit_made_while_the_task_ran_can_be_had_back_and_nothing_stays_staged(project):
    project.agent("echo mine > notes.txt; echo work > work.txt; echo Status: done")
    name = project.add()
    project("run")
    project.git("add", "work.txt")
    assert f"layered restore {name}" in project("undo", name).stderr
    assert project.git("status", "--porcelain") == "?? workspace/\n"
    project("restore", name)
    assert (project.root / "notes.txt").read_text() == "mine\n"


def test_undo_and_redo_follow_the_work_once_its_branch_is_merged(lined):
    first, second = lined.add("2 apple"), lined.add("10 pear")
    lined("run", "--branch", "night")
    lined.git("merge", "-q", "night")
    assert "Committed on main" in lined("undo", first).stdout
    lined.git("branch", "-qD", "night")
    lined("undo", second), lined("retry", first), lined("run")
    assert words(lined) == ["apple"]


def test_a_change_that_is_on_another_branch_is_said_and_can_be_undone_there(lined):
    name = lined.add("2 apple")
    lined("run")
    lined.git("switch", "-qc", "other"), lined.commit(), lined.git("switch", "-q", "main")
    assert "was not found" in lined("undo", name).stderr
    lined.git("switch", "-q", "other")
    lined("undo", name)
    assert words(lined) == []


def test_an_undo_that_waits_on_the_integration_branch_says_so(lined):
    name = lined.add("2 apple")
    lined("run", "--branch", "night")
    lined.git("merge", "-q", "night")
    lined.write("lines.txt", (lined.root / "lines.txt").read_text() + "mine\n")
    said = lined("undo", name)
    assert "Committed on layered/integration" in said.stdout
    assert lined.json("status", "--json")["next"] == "git merge layered/integration"


def test_an_undo_in_place_says_whether_it_is_committed(lined):
    lined.configure(commit=True)
    first, second = lined.add("2 apple"), lined.add("10 pear")
    lined("run")
    assert "Committed on main" in lined("undo", second, "--keep", "./pear.txt").stdout
    lined.write("lines.txt", (lined.root / "lines.txt").read_text() + "mine\n")
    said = lined("undo", first)
    assert "Committed" not in said.stdout
    assert "The undo is uncommitted, since lines.txt" in said.stderr
