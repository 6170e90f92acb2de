"""The user's files, crossed with everything that writes."""

import shutil

import pytest

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import Trail
from tests.support.repository import SAY_DONE, commit_file, files_on, problems, reason

TEXT = "".join(f"line {number}\n" for number in range(1, 10))
MINE = TEXT.replace("line 9", "mine")
KINDS = ["tracked", "untracked", "ignored"]


def users_file(project, kind, text=MINE):
    commit_file(project, ".gitignore", "notes\n" * (kind == "ignored"))
    if kind == "tracked":
        commit_file(project, "notes", TEXT)
    return project.write("notes", text)


def an_agent_that_cleans(project, kind):
    users_file(project, kind)
    project.agent("git checkout -q .; git clean -qfdx -e workspace; echo x > made" + SAY_DONE)
    task = project.add()
    project("run", code=1)
    assert reason(project, task) == "wiped"
    project("restore")


def an_agent_that_overwrites(project, kind):
    users_file(project, kind)
    project.agent("echo other > notes; echo x > made" + SAY_DONE)
    task = project.add()
    project("run")
    assert ("ignored files changed" in problems(project, task)) == (kind == "ignored")
    project("restore" if kind == "ignored" else "undo", task)


def a_check_that_cleans(project, kind):
    users_file(project, kind)
    project.agent("echo 'git checkout -q .; git clean -qfx notes' > made" + SAY_DONE)
    task = project.add("Work", "--check", "sh made")
    project("run", code=1)
    assert reason(project, task) == "wiped"
    project("restore")


def the_relay(project, kind):
    users_file(project, kind, TEXT)
    project.add("Work", "--input", "notes", "--check", "false", "--attempts", 9)
    project("relay", "--inline")
    diff = "```diff\n--- a/notes\n+++ b/notes\n@@ -1 +1,2 @@\n line 1\n+new\n```\n\nStatus: done\n"
    project("relay", "--yes", input=diff), project("relay", "--yes", input=diff)
    assert (project.root / "notes").read_text().count("new") == 1
    project.write("notes", MINE.replace("line 2", "new\nline 2"))
    whole = "File: notes\n```\n{}```\n\nStatus: done\n"
    project("relay", "--yes", input=whole.format(TEXT))
    said = project("relay", "--yes", input=whole.format(TEXT.replace("line 9", "theirs")))
    assert "edited meanwhile" in said.stderr


def a_landing(project, kind):
    users_file(project, kind)
    project.agent("echo > .gitignore; echo other > notes" + SAY_DONE)
    project.add()
    project("run", "--jobs", 2, "--unattended", code=None)


def an_undo(project, kind):
    commit_file(project, ".gitignore", "old\n")
    project.agent("echo other > notes; echo x > made" + SAY_DONE)
    task = project.add()
    project("run")
    users_file(project, kind)
    project("undo", task, code=None)


WRITERS = [an_agent_that_cleans, an_agent_that_overwrites, a_check_that_cleans]
WRITERS += [the_relay, a_landing, an_undo]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("writer", WRITERS)
def test_no_writer_loses_the_users_work(project, writer, kind):
    writer(project, kind)
    assert (project.root / "notes").read_text() == MINE


def test_two_open_tasks_both_see_that_an_ignored_file_is_gone(project):
    notes = users_file(project, "ignored")
    tracker, trails = Checkout(project.root, project.ws).tracker(), [Trail(), Trail()]
    for trail in trails:
        tracker.begin(trail, 1)
    tracker.end(trails[0])
    notes.unlink()
    tracker.end(trails[1])
    assert tracker.copies.put_back("notes", trails[1].copied["notes"][0])
    assert notes.read_text() == MINE


@pytest.mark.parametrize("name", ["out/results.csv", "logs/1/loss.json", "tmp/draft", "train.log"])
@pytest.mark.parametrize(("script", "is_named"), [("git clean -qfX -d", True), ("echo >", False)])
def test_what_is_only_named_like_output_stops_no_task_and_can_be_restored(
    project, name, script, is_named
):
    folder = name.partition("/")[0]
    commit_file(project, ".gitignore", folder)
    path = project.write(name, MINE)
    project.agent(f"{script} {name}; echo x > made" + SAY_DONE)
    task = project.add()
    project("run")
    assert ("ignored files changed" in problems(project, task)) == is_named
    project("restore", task)
    assert path.read_text() == MINE


@pytest.mark.parametrize(
    ("name", "script", "title", "ending"),
    [
        ("data/vendor/prices.csv", "rm -r data/vendor", "Work", "wiped"),
        (".coveragerc", "rm .coveragerc", "Work", "wiped"),
        ("data/a", "rm data/a", "Work", "wiped"),
        ("data/index-B4x9_kQz.js", "rm data/*; echo > data/index-Cc81Hq0w.js", "Work", None),
        ("data/a", "rm data/a; echo > data/b", "Work", "wiped"),
        ("ship.obj", "rm ship.obj", "Work", None),
        ("data/a.db", "rm data/a.db", "Read a.db", None),
    ],
)
def test_no_ignored_file_is_deleted_in_silence(project, name, script, title, ending):
    commit_file(project, ".gitignore", "data\n.coveragerc\n*.obj\n")
    path = project.write(name, MINE)
    shutil.copy2(path, project.write("data/twin", ""))
    project.agent(f"{script}; echo x > made" + SAY_DONE)
    task = project.add(title)
    project("run", code=None)
    assert (reason(project, task), name in problems(project, task)) == (ending, True)
    project("restore", task)
    assert path.read_text() == MINE


def test_a_virtual_environment_that_ignores_itself_is_no_work_of_the_users(project):
    project.write("env/pyvenv.cfg", ""), project.write("env/.gitignore", "*\n")
    project.write("env/lib/old.py", "")
    project.agent("rm env/lib/old.py; echo x > made" + SAY_DONE)
    task = project.add()
    project("run")
    assert "old.py" not in problems(project, task)


def test_ignored_work_is_kept_in_a_project_that_is_its_own_virtual_environment(project):
    commit_file(project, ".gitignore", "data\npyvenv.cfg\n")
    project.write("pyvenv.cfg", ""), project.write("data/a", MINE)
    project.agent("rm -r data; echo x > made" + SAY_DONE)
    task = project.add()
    project("run", code=1)
    assert reason(project, task) == "wiped"


def test_a_bare_restore_leaves_the_work_of_a_task_that_was_done(project):
    notes = users_file(project, "ignored")
    project.agent("echo asked >> notes" + SAY_DONE)
    project.add("Add a line to notes")
    project("run"), project("restore", code=None)
    assert notes.read_text() == MINE + "asked\n"


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(("title", "lands"), [("Work", False), ("Track notes", True)])
def test_what_git_ceases_to_ignore_lands_only_if_the_task_names_it(project, jobs, title, lands):
    users_file(project, "ignored")
    project.agent("echo dist > .gitignore" + SAY_DONE)
    project.configure(commit=True)
    task = project.add(title)
    project("run", "--jobs", jobs, code=int(not lands))
    assert reason(project, task) == (None if lands else "must_not_land")
    assert (" notes\n" in project.git("rev-list", "--objects", "--all")) == lands


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_ignored_folder_can_get_a_placeholder(project, jobs):
    commit_file(project, ".gitignore", "uploads/\n")
    project.write("uploads/mine.png", MINE)
    rules = "printf 'uploads/*\\n!uploads/.gitkeep\\n' > .gitignore"
    project.agent(f"{rules}; sleep 0.05; touch uploads/.gitkeep" + SAY_DONE)
    project.configure(commit=True)
    project.add()
    project("run", "--jobs", jobs)
    assert files_on(project) == [".gitignore", "README.md", "uploads/.gitkeep"]


def test_a_chat_changes_and_deletes_ignored_files_outside_git(project):
    notes = users_file(project, "ignored")
    project.write(".git/info/exclude", "old\n"), project.write("old", "x\n")
    notes.chmod(0o700)
    task = project.add("Edit notes", "--input", "notes", "--input", "old", "--check", "true")
    project("relay", "--inline")
    reply = f"File: notes\n```\n{TEXT}```\n\nDelete: old\n\nStatus: done\n"
    project("relay", "--yes", input=reply)
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == (TEXT, 0o700)
    assert (project.states()[task], (project.root / "old").exists()) == ("done", False)
    assert project.git("hash-object", "notes").strip() not in project.git("fsck", "--unreachable")
    project("restore", task)
    assert (project.root / "old").read_text() == "x\n"


@pytest.mark.parametrize("name", ["data", "out"])
def test_what_is_too_large_to_copy_is_asked_about_once(project, name):
    commit_file(project, ".gitignore", name)
    with project.write(f"{name}/model", "").open("wb") as file:
        file.truncate(300 << 20)
    project.agent()
    project.add("One"), project.add("Two")
    project("run", "--unattended", code=3)
    assert (name in project.request()["message"], project.prompts()) == (True, [])
    project("answer", project.request()["id"], "allow")
    project("run", "--unattended")


@pytest.mark.parametrize(
    ("script", "ending"),
    [("echo 2 > index.js", "patched"), ("echo 2 | tee index.js package.json", None)],
)
def test_a_patch_in_a_dependency_is_not_done_and_an_install_is(project, script, ending):
    commit_file(project, ".gitignore", "node_modules\n")
    project.write("node_modules/a/index.js", "1"), project.write("node_modules/a/package.json", "")
    project.agent(f"echo x > made; sleep 0.02; cd node_modules/a; {script}" + SAY_DONE)
    task = project.add("Work", "--check", "grep 2 node_modules/a/index.js", "--attempts", 1)
    project("run", code=None)
    assert reason(project, task) == ending


@pytest.mark.parametrize(("line", "is_committed"), [("line 1", True), ("mine", False)])
@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_commit_holds_the_tasks_lines_and_none_of_the_users(
    project, line, is_committed, is_accepted
):
    users_file(project, "tracked")
    project.agent(f"sed -i 's/{line}/& too/' notes; echo data > 4913" + SAY_DONE)
    project.configure(commit=True)
    task = project.add("Edit notes", "--check", str(not is_accepted).lower(), "--attempts", 1)
    project("run", code=None)
    if is_accepted:
        project("accept", task, code=int(not is_committed))
    committed = project.git("show", "HEAD:notes")
    assert ("too" in committed, "4913" in files_on(project)) == (is_committed, is_committed)
    assert ("mine" in committed, "mine" in (project.root / "notes").read_text()) == (False, True)


def test_an_accept_leaves_later_edits_uncommitted_and_staged_ones_staged(project):
    notes = users_file(project, "tracked")
    project.git("add", "notes")
    project.agent("sed -i 's/line 1/tasks/' notes" + SAY_DONE)
    project.configure(commit=True)
    task = project.add("Work", "--check", "false", "--attempts", 1)
    project("run", code=1)
    notes.write_text(notes.read_text().replace("line 5", "later"))
    project("accept", task)
    assert project.git("show", "HEAD:notes") == TEXT.replace("line 1", "tasks")
    assert project.git("show", ":notes") == MINE.replace("line 1", "tasks")


def test_a_file_that_is_moved_takes_none_of_the_users_lines_into_a_commit(project):
    users_file(project, "tracked")
    project.agent("mv notes moved" + SAY_DONE)
    project.configure(commit=True)
    task = project.add()
    project("run")
    assert ("mixed" in problems(project, task), "moved" in files_on(project)) == (True, False)


@pytest.mark.parametrize("options", [["--jobs", 2], []])
def test_a_new_folder_lands_in_a_sparse_checkout(project, options):
    commit_file(project, "in/a"), commit_file(project, "out/a")
    project.git("sparse-checkout", "set", "in", "workspace")
    project.agent("mkdir new; echo x > new/a" + SAY_DONE)
    project.configure(commit=True)
    project.add("Work", "--check", "test -f new/a")
    project("run", *options)
    assert {"new/a", "out/a"} <= set(files_on(project))
