"""The four rules of landing, under what agents and users do to git."""

import shutil
import subprocess

import pytest

from tests.support.project import DONE, wait_for
from tests.support.repository import (
    NAME,
    PAUSE,
    SAY_DONE,
    commit_file,
    files_on,
    problems,
    reason,
    run_while,
    trees,
)

IN_THE_MERGE = "case $PWD in *_merge) {};; esac"

# Rule 1: done means on the target, and checked on that very tree.


def test_a_merge_check_that_times_out_is_not_done(project):
    project.configure(check_timeout="2s")
    project.agent(PAUSE + DONE)
    task = project.add("Work", "--check", IN_THE_MERGE.format("sleep 30"))
    said = run_while(project, lambda: commit_file(project, "other"), code=3)
    results = "".join(path.read_text() for path in project.ws.rglob("task-result.md"))
    assert "✅" not in said + results + project.read("session-state.md")
    assert project.states() == {task: "waiting"}
    assert "work.txt" not in files_on(project)


def test_work_follows_a_branch_that_is_renamed(project):
    project.agent(PAUSE + DONE)
    project.add("Second", "--after", project.add("First"))
    run_while(project, lambda: project.git("branch", "-m", "trunk"))
    assert len(project.git("show", "trunk:work.txt").splitlines()) == 2


def test_work_waits_for_a_branch_that_is_deleted(project):
    project.agent(PAUSE + DONE)
    project.add()

    def delete():
        project.git("checkout", "-qb", "other")
        project.git("branch", "-qD", "main")

    assert "the branch main, where the work is to land, is gone" in run_while(
        project, delete, code=3
    )
    project.git("checkout", "-qb", "main")
    project("run")
    assert ("work.txt" in files_on(project, "main"), len(project.prompts())) == (True, 1)


@pytest.mark.parametrize(
    "habit",
    [
        "git reset -q --hard HEAD~; echo x > made",
        "git checkout -qb mine; echo x > made; git add -A; git commit -qm one",
        "echo y > made; git add -A; git commit -qm one; echo x > made; git commit -qa --amend -m two",
        "echo x > made; git add -A; touch $(git rev-parse --git-path index.lock)",
    ],
)
def test_whatever_an_agent_does_to_git_its_files_land_as_checked(project, habit):
    commit_file(project, "last")
    project.agent(habit + SAY_DONE)
    project.add("Work", "--check", "grep -x x made && git rev-parse HEAD^{tree} > $NOTES/checked")
    project("run", "--jobs", 2)
    assert project.git("rev-parse", "HEAD^{tree}") == project.note("checked")
    assert project.git("log", "--format=%s").split() == ["Work", "last", "work"]


def test_a_check_that_needs_an_ignored_file_of_the_agents_does_not_land(project):
    commit_file(project, ".gitignore", "secret\n")
    project.agent(f"touch secret; {DONE}")
    task = project.add("Work", "--check", "test -f secret", "--attempts", "2")
    project("run", "--jobs", 2, code=1)
    assert reason(project, task) == "red_merge"
    assert (
        "Git ignores these files of yours, so they cannot land and are gone: `secret`"
        in project.prompts()[1]
    )


# Rule 2: only the task's own change lands.


def test_a_commit_that_the_user_drops_during_the_run_stays_dropped(project):
    commit_file(project, "dropped")
    project.agent(PAUSE + DONE)
    project.add()
    run_while(project, lambda: project.git("reset", "-q", "--hard", "HEAD~"))
    assert files_on(project) == ["README.md", "work.txt"]


def test_nor_does_it_come_back_with_work_that_had_gathered(project):
    commit_file(project, "dropped")
    project.agent(NAME + "echo $name >> README.md" + SAY_DONE)
    project.write("README.md", "in the way\n")
    project.add("a")
    project("run", "--jobs", 2)
    project.git("reset", "-q", "--hard", "HEAD~")
    project.add("b")
    project("run", "--jobs", 2)
    assert files_on(project) == ["README.md"]


def test_a_workspace_made_again_does_not_adopt_an_old_tasks_branch_or_tree(project):
    project.agent(NAME + "echo x > $name" + SAY_DONE)
    first = project.add("bad", "--check", "false", "--attempts", "1")
    project("run", "--jobs", 2, code=1)
    shutil.rmtree(project.ws)
    project("init", "--fresh")
    project.configure()
    assert project.add("good") == first
    project("run", "--jobs", 2)
    assert files_on(project) == ["README.md", "good"]
    assert "bad" in files_on(project, f"layered/{first}")
    assert (trees(project)[0] / "bad").exists()


@pytest.mark.parametrize("target", ["/etc/hostname", "../outside", "$PWD/README.md"])
def test_a_link_that_points_out_of_the_project_never_lands(project, target):
    project.agent(f"ln -sf {target} out; ln -sf README.md in" + SAY_DONE)
    task = project.add("Work", "--attempts", "1")
    project("run", "--jobs", 2, code=1)
    assert reason(project, task) == "outside_link"
    project("accept", task)
    assert files_on(project) == ["README.md", "in"]


# Rule 3: nothing that has not landed is deleted.


def test_a_new_folder_with_its_own_git_lands_as_files(project):
    project.agent(
        "git init -q app; echo x > app/main.rs; echo /target > app/.gitignore; touch app/target"
        + SAY_DONE
    )
    project.add()
    project("run", "--jobs", 2)
    assert files_on(project) == ["README.md", "app/.gitignore", "app/main.rs"]


def test_the_users_edits_in_a_failed_tasks_tree_go_on_with_a_retry_from_the_new_tip(project):
    project.agent()
    task = project.add(
        "Work", "--check", "touch litter; test -f mine -a -f newer", "--attempts", "1"
    )
    project("run", "--jobs", 2, code=1)
    (trees(project)[0] / "mine").write_text("x")
    commit_file(project, "newer")
    project("retry", task)
    project("run")
    assert files_on(project) == ["README.md", "mine", "newer", "work.txt"]
    assert len(project.git("show", "HEAD:work.txt").splitlines()) == 2


def test_so_do_the_users_commits_on_its_branch(project):
    project.agent()
    task = project.add("Work", "--check", "test -f mine", "--attempts", "1")
    project("run", "--jobs", 2, code=1)
    project.git("checkout", "-q", f"layered/{task}")
    commit_file(project, "mine")
    project.git("checkout", "-q", "main")
    project("retry", task)
    project("run")
    assert files_on(project) == ["README.md", "mine", "work.txt"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_projects_own_files_in_the_workspace_folder_are_work(project, jobs):
    project.configure(commit=True)
    commit_file(project, "workspace/tasks/build.py")
    project.agent("echo y > workspace/tasks/build.py" + SAY_DONE)
    project.add()
    project("run", "--jobs", jobs)
    assert project.git("show", "HEAD:workspace/tasks/build.py") == "y\n"


def test_a_commit_on_the_integration_branch_during_a_landing_is_kept(project):
    project.agent(NAME + "echo $name >> README.md; touch $name.log" + SAY_DONE)
    project.write(".git/info/exclude", "*.log")
    project.write("README.md", "in the way\n")
    project.add("a")
    project("run", "--jobs", 2)
    project.add("b", "--check", IN_THE_MERGE.format(PAUSE.rstrip("; ")))

    def commit_there():
        tip = "layered/integration"
        made = project.git("commit-tree", f"{tip}^{{tree}}", "-p", tip, "-m", "mine").strip()
        project.git("update-ref", f"refs/heads/{tip}", made)

    run_while(project, commit_there)
    assert project.git("log", "--format=%s", "layered/integration").split() == [
        "b",
        "mine",
        "a",
        "work",
    ]


# Rule 4: the agent is blamed only for its own work.


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        pytest.param(
            {"commit.gpgSign": "true", "gpg.program": "false"}, "gpg failed to sign", id="signing"
        ),
        pytest.param({"user.name": "", "user.email": ""}, "empty ident name", id="identity"),
        pytest.param({}, "no such package", id="setup"),
    ],
)
def test_a_fault_of_the_machine_pauses_once_and_spends_nothing(project, fault, words):
    for key, value in fault.items():
        project.git("config", key, value)
    project.configure(worktree={"setup": [] if fault else ["echo no such package; false"]})
    project.agent("echo x > $LAYERED_TASK_ID" + SAY_DONE)
    project("add", "--file", "-", input="".join(f"- [ ] Task {n}\n" for n in range(4)))
    project("run", "--jobs", 3, code=3)
    (request,) = project.json("inbox", "--json")
    assert words in request["message"]
    assert (project.prompts(), project.journal("attempted")) == ([], [])
    for key in fault:
        project.git("config", "--unset", key)
    project.configure(worktree={})
    project("run", "--jobs", 3)
    assert len(project.prompts()) == 4


def test_in_place_a_failure_to_sign_keeps_the_work_and_calls_no_agent_again(project):
    project.git("config", "commit.gpgSign", "true"), project.git("config", "gpg.program", "false")
    project.configure(commit=True)
    project.agent()
    project.add()
    assert "gpg failed to sign" in project("run", code=3).stderr
    project.git("config", "commit.gpgSign", "false")
    project("run")
    assert ("work.txt" in files_on(project), len(project.prompts())) == (True, 1)


@pytest.mark.parametrize("serial", [False, True])
def test_checks_that_fail_each_other_blame_nobody(project, serial):
    project.configure(checks={"serial": serial})
    project.agent(
        "touch $NOTES/$LAYERED_TASK_ID; until test $(ls $NOTES/T-* | wc -l) = 3; do sleep 0.02; done; touch $LAYERED_TASK_ID"
        + SAY_DONE
    )
    for n in range(3):
        project.add(
            f"Task {n}", "--check", f"mkdir $NOTES/port || exit 1{n}; sleep 1; rm -r $NOTES/port"
        )
    said = project("run", "--jobs", 3).stderr
    assert len(project.prompts()) == 3
    assert ("once more, alone" in said) == (not serial)


def test_a_landed_tasks_check_that_the_user_broke_is_not_held_against_the_next(project):
    project.agent(NAME + f"test $name = b && {{ {PAUSE} }}; touch $name" + SAY_DONE)
    project.add("a", "--check", "test ! -f broken"), project.add("b")

    def break_it():
        project.wait_until_settled()
        commit_file(project, "broken")

    run_while(project, break_it)
    assert len(project.prompts()) == 2


def test_work_that_could_not_land_is_never_called_no_change(project):
    project.agent(f"test $LAYERED_ATTEMPT = 1 && {{ {PAUSE} echo mine > README.md; }}" + SAY_DONE)
    task = project.add("Work", "--attempts", "2")
    run_while(project, lambda: commit_file(project, "README.md", "theirs\n"), code=1)
    assert reason(project, task) == "not_redone"
    assert project.git("show", f"layered/{task}-kept:README.md") == "mine\n"
    assert "its edits to README.md conflict" in project("log", task).stdout


@pytest.mark.parametrize(
    ("summary", "state"), [("All redone.", "partial"), ("README.md has that already.", "done")]
)
def test_a_file_dropped_in_a_conflict_must_be_redone_or_named(project, summary, state):
    first = f"test $LAYERED_ATTEMPT = 1 && {{ {PAUSE} echo mine | tee other > README.md; }}"
    project.agent(f"{first}; printf 'Status: done\\n## Summary\\n{summary}\\n'")
    task = project.add("Work", "--attempts", "2")
    run_while(
        project, lambda: commit_file(project, "README.md", "theirs\n"), code=int(state != "done")
    )
    assert project.states() == {task: state}
    assert ("other" in files_on(project)) == (state == "done")
    assert "was not made again: `README.md`" in project("show", task).stdout


def test_a_second_conflict_does_not_erase_what_the_first_dropped(project):
    first = f"test $LAYERED_ATTEMPT = 1 && {{ {PAUSE} echo mine | tee a b > other; }}"
    project.agent(f"{first}; test $LAYERED_ATTEMPT -gt 2 && echo again >> b" + SAY_DONE)
    task = project.add("Work", "--attempts", "2")
    run_while(project, lambda: commit_file(project, "a"), code=1)
    commit_file(project, "b")
    project("retry", task)
    project("run", "--jobs", 2, code=1)
    assert "was not made again: `a`" in project("show", task).stdout
    assert "needs no change, or has moved" in project.prompts()[-1]
    assert "other" not in files_on(project)


def test_after_a_red_merge_the_work_goes_back_as_it_is(project):
    project.agent(f"test $LAYERED_ATTEMPT = 1 && {{ {PAUSE} touch made; }}" + SAY_DONE)
    project.add("Work", "--check", "test ! -f other -o $LAYERED_ATTEMPT = 2")
    run_while(project, lambda: commit_file(project, "other"))
    assert files_on(project) == ["README.md", "made", "other"]


def test_accept_lands_the_branch_unless_it_conflicts(project):
    project.agent(NAME + "echo $name > $name" + SAY_DONE)
    a, b = (project.add(name, "--check", "false", "--attempts", "1") for name in "ab")
    project("run", "--jobs", 2, code=1)
    commit_file(project, "b")
    project("accept", a)
    assert "conflicts with what has landed: b" in project("accept", b, code=1).stderr
    assert project.states() == {a: "done", b: "failed"}
    assert (project.root / "a").read_text() == "a\n"
    assert "+++ b/a" in project("diff", a).stdout


@pytest.mark.parametrize("jobs", [1, 2])
def test_three_thousand_files_and_a_file_that_became_a_folder(project, jobs):
    commit_file(project, "was_a_folder/inner")
    project.write(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    project.configure(commit=True)
    many = "for n in range(3000): open(f'README.md/{n}-' + 'x' * 80, 'w')"
    project.agent(
        f'rm -r README.md was_a_folder; mkdir README.md; touch was_a_folder; python -c "{many}"'
        + SAY_DONE
    )
    project.add()
    project("run", "--jobs", jobs)
    assert len(files_on(project)) == 3001
    assert project.git("status", "--porcelain", "--", ":!workspace") == ""


def test_the_commit_message_follows_the_history_and_is_a_template(project):
    commit_file(project, "a", message="feat(a): one"), commit_file(project, "b", message="fix: two")
    project.agent()
    task = project.add("Fix the date parser.")
    project("run", "--jobs", 2)
    assert (
        project.git("log", "-1", "--format=%B").strip()
        == f"fix: fix the date parser\n\nTask: {task}"
    )
    project.write("workspace/templates/commit-message.md.j2", "[{{ task.id }}] {{ task.title }}\n")
    task = project.add("More")
    project("run", "--jobs", 2)
    assert project.git("log", "-1", "--format=%s").strip() == f"[{task}] More"


# Ordinary git life


def test_a_re_clone_at_the_same_path(project, tmp_path):
    project.agent()
    project.commit()
    first = project.add("First")
    failed = project.add(
        "Fails", "--check", "test -f $NOTES/mended", "--attempts", "1", "--after", first
    )
    project("run", "--jobs", 2, code=1)
    project.git("clone", "-q", "--bare", "--single-branch", "--no-local", ".", tmp_path / "origin")
    shutil.rmtree(project.root)
    subprocess.run(
        ["git", "clone", "-q", tmp_path / "origin", project.root], check=True, env=project.env
    )
    project("init")
    (project.notes / "mended").touch()
    project("retry", failed)
    project("run", "--jobs", 2)
    assert set(project.states().values()) == {"done"}
    assert list(project.home.glob("layered-worktrees/*/kept-*/work.txt"))


def test_a_squash_merged_integration_branch_is_left_behind(project):
    project.agent(NAME + "echo $name >> README.md" + SAY_DONE)
    project.write("README.md", "in the way\n")
    project.add("b", "--after", project.add("a"))
    project("run", "--jobs", 2)
    project.git("checkout", "README.md")
    (
        project.git("merge", "-q", "--squash", "layered/integration"),
        project.git("commit", "-qm", "squash"),
    )
    commit_file(project, "README.md", "hello\na\nb\nlater\n")
    project.add("c")
    assert "integration" not in project("run", "--jobs", 2).stdout
    assert (project.root / "README.md").read_text() == "hello\na\nb\nlater\nc\n"
    project("clean")
    assert project.git("branch").split() == ["*", "main"]


@pytest.mark.parametrize("name", ["layered", "功能/新", "a'b$(c)#&", "caf\udce9", "v1", "x" * 240])
def test_any_branch_name_that_git_allows(project, name):
    project.git("tag", "v1")
    project.git("checkout", "-qb", name)
    project.agent(NAME + "echo $name >> $name.txt" + SAY_DONE)
    project.write("b.txt", "in the way\n")
    project.add("b", "--after", project.add("a"))
    said = project("run", "--jobs", 2).stdout
    assert "a.txt" in files_on(project)
    (project.root / "b.txt").unlink()
    project("-c", said.partition("run: ")[2].splitlines()[0], program="sh")
    assert "b.txt" in files_on(project)


# The queue


def test_a_batch_runs_each_check_once_and_a_red_one_is_bisected(project):
    names = "first", "a", "b", "bad", "c"
    wait = "test $name = first || until test -f $NOTES/merging; do sleep 0.02; done; "
    project.agent(NAME + wait + "touch $name $name.log" + SAY_DONE)
    project.write(".git/info/exclude", "*.log")
    gate = IN_THE_MERGE.format("touch $NOTES/merging; until test -f $NOTES/go; do sleep 0.02; done")
    noted = IN_THE_MERGE.format("echo * >> $NOTES/merged")
    ids = [project.add(name, "--check", noted, "--attempts", "1") for name in names[1:]]
    project.add("first", "--check", gate, "--check", "test ! -f bad", "--priority", "P0")
    run = project.start("run", "--jobs", 5)
    wait_for(lambda: len(project.json("status", "--json")["landing"]) == 5)
    assert [lane["task"] for lane in project.json("status", "--json")["lanes"]] == [None] * 5
    (project.notes / "go").touch()
    project.finish(run, 1)
    assert files_on(project) == ["README.md", "a", "b", "c", "first"]
    assert reason(project, ids[2]) == "red_merge"
    merged = project.note("merged").splitlines()
    assert merged[0] == "README.md a b bad c first"
    green = [tree for tree in merged if "bad" not in tree]
    assert len(green) == len(set(green))
    assert "`test ! -f bad`" in problems(project, ids[2])


def test_a_check_that_passed_on_the_identical_tree_is_not_run_again(project):
    project.configure(checks={"proof": "off"})
    project.agent()
    project.add("Work", "--check", "echo x >> $NOTES/runs")
    project("run", "--jobs", 2)
    assert project.note("runs") == "x\n"


# What a worktree has, or shares, besides the commit.


@pytest.mark.parametrize(
    ("script", "check"),
    [("echo B >> .env", "grep -q B .env"), ("mkdir d", "test -d d"), ("touch x x~", "test -f x~")],
)
def test_a_check_that_needs_what_cannot_land_is_not_done(project, script, check):
    commit_file(project, ".gitignore", ".env\n")
    if ".env" in script:
        project.write(".env", "A\n")
    project.agent(f"{script}; {DONE}")
    project.add("Work", "--check", check, "--attempts", 1)
    project("run", "--jobs", 3, code=1)
    assert "work.txt" not in files_on(project)


def test_a_stash_that_the_agent_pops_is_put_back_and_does_not_land(project):
    project.write("README.md", "mine\n")
    project.git("stash", "-q")
    stash = project.git("stash", "list")
    project.agent(f"git stash -q; git stash pop -q; {DONE}")
    project.add()
    project("run", "--jobs", 3)
    assert project.git("stash", "list") == stash
    assert project.git("show", "HEAD:README.md") == "hello\n"


def test_copied_files_come_back_after_the_agent_cleans(project):
    commit_file(project, ".gitignore", ".env\n")
    project.write(".env", "A\n")
    project.agent(f"git clean -qfdx; {DONE}")
    project.add("Work", "--check", "test -f .env")
    project("run", "--jobs", 3)


def test_a_file_that_becomes_ignored_stays_in_the_checkout(project):
    commit_file(project, "b.txt")
    project.agent("echo b.txt > .gitignore; git rm -q --cached b.txt" + SAY_DONE)
    project.add()
    project("run", "--jobs", 3)
    assert "b.txt" not in files_on(project)
    assert (project.root / "b.txt").read_text() == "x\n"
