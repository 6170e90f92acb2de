"""The sandbox around scripted agents, checks, set-up and hooks."""

import json
import os
import socket
import subprocess

import psutil
import pytest

from tests.support.exams import WHOLE, reads
from tests.support.project import is_alive, wait_for
from tests.support.real_clis import add_sandbox

DONE = 'echo "Status: done"'


@pytest.fixture
def boxed(project):
    add_sandbox(project)
    return project


def agent(project, script):
    """Its prompt is kept in the record: NOTES cannot be written from inside."""
    path = project.notes / "mine.sh"
    path.write_text(f"PROMPT=$(cat)\n{script}\n")
    project.configure(
        agents={"mine": {"kind": "command", "command": ["sh", str(path)], "permissions": "sandbox"}}
    )


def tried(**commands):
    """A script that writes the name of each command that works to worked.txt."""
    lines = [f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in commands.items()]
    return "{\n" + "\n".join(lines) + f"\n}} > worked.txt; {DONE}"


def worked(project):
    return (project.root / "worked.txt").read_text().split()


def test_what_an_agent_in_a_worktree_can_touch(boxed):
    project = boxed
    for name in "opened", "secret", ".aws":
        (project.home / name).mkdir()
        (project.home / name / "file").write_text("x")
    project.write("guarded/a.txt", "a")
    project.write("lock.txt", "a")
    project.commit()
    project.env |= {"MY_KEY": "k", "AWS_SESSION_TOKEN": "t", "GITHUB_TOKEN": "t"}
    rules = {"write": ["~/opened"], "hide": ["~/secret", "$MY_KEY"], "read": ["~/.aws", "$AWS_*"]}
    project.configure(sandbox=rules, protect=["guarded/"])
    connect = 'python -c "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"'
    serve = "python -c \"from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())\""
    agent(
        project,
        tried(
            temporary="touch /tmp/mine",
            cache="mkdir ~/.cache/mine",
            opened="touch ~/opened/new",
            shown='cat ~/.aws/file && test -n "$AWS_SESSION_TOKEN"',
            git_reads="git log && git status && git diff",
            loopback=serve,
            hidden="cat ~/secret/file",
            variable='test -n "$MY_KEY$GITHUB_TOKEN"',
            git_writes="git add -A",
            git_link="echo x >> .git",
            checkout=f"touch {project.root}/new",
            other_lane="touch ../new",
            protected_folder="touch guarded/new",
            protected_file="echo b > lock.txt",
            socket=f"{connect} {project.home}/door",
        ),
    )
    project.add("Work", "--protect", "lock.txt")
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(str(project.home / "door"))
        door.listen()
        project("run", "-j", 2)

    assert worked(project) == ["temporary", "cache", "opened", "shown", "git_reads", "loopback"]


@pytest.mark.parametrize(
    ("jobs", "opened", "state"),
    [(1, [], "done"), (2, [], "done"), (1, ["workspace/layered.toml"], "partial")],
)
def test_an_edit_of_settings_that_no_agent_could_make_is_the_guardians(boxed, jobs, opened, state):
    project = boxed
    project.configure(sandbox={"write": opened})
    agent(
        project,
        f"echo waiting; until test -e {project.notes}/go; do sleep 0.05; done; touch made; {DONE}",
    )
    project.commit()
    task = project.add()
    run = project.start("run", "-j", jobs)
    wait_for(lambda: project.journal("called"))
    with (project.ws / "layered.toml").open("a") as settings:
        settings.write("# A note of mine.\n")
    (project.notes / "go").touch()

    project.finish(run, int(state != "done"))
    assert project.states() == {task: state}
    if state == "done":
        assert "layered.toml" not in project("diff", task).stdout
        project("undo", task)
        assert not (project.root / "made").exists()
        assert "# A note of mine." in project.read("layered.toml")


def test_an_edit_of_settings_during_a_review_is_not_the_reviewers(boxed):
    project = boxed
    project.configure(review="always")
    reviews = f"until test -e {project.notes}/go; do sleep 0.05; done; {reads(WHOLE)}true"
    agent(project, f"test $LAYERED_ROLE = review && {{ {reviews}; exit; }}; touch made; {DONE}")
    project.add()
    run = project.start("run")
    wait_for(lambda: len(project.journal("called")) == 2)
    with (project.ws / "layered.toml").open("a") as settings:
        settings.write("# A note of mine.\n")
    (project.notes / "go").touch()

    project.finish(run)
    assert list(project.states().values()) == ["done"]


def test_a_read_only_role_gets_a_read_only_tree(boxed):
    agent(boxed, f"touch made 2>&1; {DONE}")
    task = boxed.add("Look", "--type", "verify")
    boxed("run")
    assert not (boxed.root / "made").exists()
    assert "Read-only file system" in boxed.read(f"tasks/{task}/attempts/1/reply.md")


@pytest.mark.parametrize("jobs", [1, 2])
def test_set_up_and_hooks_run_inside_and_a_hook_can_still_stage(boxed, jobs):
    project = boxed
    hook = project.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\ntouch ~/hooked; git config a.b c; echo formatted > a.txt; git add a.txt\n",
    )
    hook.chmod(0o755)
    project.configure(commit=True, worktree={"setup": ["touch ~/set-up; true"]})
    agent(project, f"echo raw > a.txt; {DONE}")
    project.add("Work", "--check", "test -f a.txt")

    project("run", "-j", jobs)

    assert project.git("show", "HEAD:a.txt") == "formatted\n"
    assert not [name for name in ("hooked", "set-up") if (project.home / name).exists()]
    assert "[a]" not in (project.root / ".git/config").read_text()


def test_a_refused_check_names_the_line_that_allows_it(boxed):
    project = boxed
    (project.home / "tool").mkdir()
    project.configure(attempts=1)
    agent(project, f"date +%N > a.txt; {DONE}")
    task = project.add("Work", "--check", "touch ~/tool/state")
    assert 'under [sandbox] in layered.toml: write = ["~/tool"]' in project("run", code=1).stderr
    assert "~/tool" in json.dumps(project.result(task)["problems"])

    project.configure(sandbox={"write": ["~/tool"]})
    project("retry", task)
    project("run")


def test_layered_ask_reaches_the_guardian_from_inside(boxed):
    agent(boxed, f'layered ask "Which?" --option red --option blue > a.txt; {DONE}')
    task = boxed.add()
    run = boxed.start("run")
    request = boxed.request()
    assert (request["task"], request["message"]) == (task, "Which?")
    boxed("answer", request["id"], "blue")
    boxed.finish(run)
    assert (boxed.root / "a.txt").read_text() == "blue\n"


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_every_process_inside_is_ended(boxed, how):
    agent(
        boxed,
        f"test -f began && {DONE} && exit; setsid sleep 77 & touch began; trap '' TERM; sleep 77",
    )
    task = boxed.add()
    run = boxed.start("run")
    wait_for((boxed.root / "began").exists)
    executor = psutil.Process(boxed.journal("claimed")[0]["pid"])
    wait_for(lambda: [p.name() for p in executor.children(recursive=True)].count("sleep") == 2)
    inside = [p for p in executor.children(recursive=True) if p.name() in ("sleep", "sh", "bwrap")]
    assert len(inside) >= 4

    if how == "cancel":
        boxed("cancel", task)
    else:
        executor.kill()
    run.wait(60)

    assert not [process for process in inside if is_alive(process.pid)]


PLANNER = """
case "$LAYERED_ROLE" in
plan) if test -f a.txt; then echo "Goals: met"; else
  case "$PROMPT" in *"is not allowed"*) check="a.txt is there";; *) check='`$ test -f a.txt`';; esac
  printf '# Task: Write\\n## Goal\\nWrite it.\\n## Criteria\\n- [ ] %s\\n\\nGoals: open\\n' "$check"; fi;;
*) touch a.txt; echo "Status: done";;
esac
"""


def test_a_planners_commands_need_no_approval(boxed):
    agent(boxed, PLANNER)
    run = boxed("run", "Make a.txt", "--unattended")
    assert "1 done and proven" in run.stdout
    for label in (
        "Agents:  mine (sandbox)",
        "Sandbox: on",
        "Checks:",
        "Branch:  main",
        "Caps:    200",
    ):
        assert label in run.stderr


def test_with_no_sandbox_an_unattended_plan_goes_back_and_waits_for_nobody(project):
    project.agent(PLANNER)
    assert "Goal met" in project("run", "Make a.txt", "--unattended").stdout
    assert not project.journal("asked")


def test_where_bubblewrap_cannot_start_a_plain_program_is_not_let_loose(project):
    (project.bin / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    )
    (project.bin / "bwrap").chmod(0o755)
    agent(project, f"touch made; {DONE}")
    project.add()

    assert "uid map" in project("run", "--unattended", code=2).stderr
    assert "needs the sandbox" in project("run", code=3).stderr
    assert not (project.root / "made").exists()
    assert "checks run outside" in project("doctor").stdout


def test_init_knows_the_acp_agents_and_writes_no_sandbox_that_cannot_start(bare):
    for name in "opencode", "copilot", "qwen", "kimi":
        (bare.bin / name).symlink_to(bare.bin / "false")
    said = bare("init").stdout
    assert "Agents: opencode, copilot, qwen, kimi" in said
    assert "install bubblewrap" in said
    assert 'command = ["copilot", "--acp"]' in bare.read("layered.toml")
    assert '\npermissions = "sandbox"' not in bare.read("layered.toml")


def test_a_hint_for_going_on_repeats_the_flags(project):
    project.agent()
    project.configure(budget={"calls": 1})
    project.add()
    project.add()
    project.commit()
    command = "`layered run --jobs 2 --unattended --allow 'npm test'`"
    assert command in project("run", "-j", 2, "--unattended", "--allow", "npm test", code=3).stdout
    assert command in project("budget").stdout + project("budget").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_socket_in_another_users_closed_folder_does_not_stop_the_sandbox(boxed):
    closed = boxed.home / "closed"
    closed.mkdir(mode=0o700)
    os.chown(closed, 1234, 1234)
    agent(boxed, tried(starts="true", socket=f"test -S {closed}/door"))
    boxed.add()
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(str(closed / "door"))
        door.listen()
        boxed("run")
    assert worked(boxed) == ["starts"]


def test_it_works_for_an_ordinary_user(boxed):
    """The tests may run as root, so this runs layered as user 1000 of a namespace."""
    agent(boxed, tried(is_ordinary='test "$(/usr/bin/id -u)" = 1000', home="touch ~/made"))
    boxed.add("Work", "--check", "! touch ~/made")
    as_user = ["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev-bind", "/", "/"]
    subprocess.run([*as_user, "layered", "run"], cwd=boxed.root, env=boxed.env, check=True)
    assert worked(boxed) == ["is_ordinary"]


def test_in_place_an_agent_cannot_add_settings_for_the_users_cli(boxed):
    agent(boxed, tried(claude="mkdir -p .claude && touch .claude/settings.json", other="touch a"))
    boxed.add()
    boxed("run")
    assert worked(boxed) == ["other"]
    assert not (boxed.root / ".claude").exists()


def test_with_nobody_there_a_question_frees_its_lane_at_once(boxed):
    agent(boxed, f'layered ask "Which?"; {DONE}')
    boxed.add()
    assert "Which?" in boxed("run", "--unattended", code=3).stderr


def test_a_save_that_no_agent_could_have_written_goes_on_unasked(boxed):
    agent(boxed, f'case "$PROMPT" in *blue*) {DONE};; *) touch begun; sleep 60;; esac')
    task = boxed.add("Paint", "--goal", "In red.")
    run = boxed.start("run")
    wait_for((boxed.root / "begun").exists)

    boxed.write("workspace/current-task.md", boxed.read("current-task.md").replace("red", "blue"))

    boxed.finish(run)
    assert boxed.states() == {task: "done"}
