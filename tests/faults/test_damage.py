"""Lost files, and output that is out to do harm."""

import shutil
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.project import DONE, is_alive, wait_for
from tests.support.server import Server

SECRET = "hunter2-hunter2-hunter2"
SHAPED = "ghp_" + "a1" * 18


@pytest.mark.parametrize("events", [True, False], ids=["from-events", "from-documents"])
def test_a_lost_journal_is_rebuilt_and_nothing_runs_again(project, events):
    project.agent()
    first = project.add("First", "--check", "true")
    project("run")
    second = project.add("Second", "--after", first)
    project.lose_journal()
    if not events:
        for path in project.ws.glob("tasks/*/events.jsonl"):
            path.unlink()

    assert "rebuilt" in project("run").stderr

    assert project.states() == {first: "done", second: "done"}
    assert len(project.prompts()) == 2


def test_a_deleted_workspace_stops_the_run_and_never_with_success(project):
    project.agent("echo $$ > $NOTES/pid; sleep 60")
    project.add()
    run = project.start("run")
    pid = int(wait_for(lambda: project.note("pid")))

    wait_for(lambda: shutil.rmtree(project.ws, ignore_errors=True) or not project.ws.exists())

    project.finish(run, 1)
    assert "deleted" in project.note("background")
    assert not is_alive(pid)
    assert not project.ws.exists()


@pytest.mark.parametrize(
    "flood",
    [
        pytest.param("yes 'a line' | head -c 1000000000; echo", id="1-GB"),
        pytest.param("head -c 50000000 /dev/zero | tr '\\0' x; echo", id="one-line"),
        pytest.param(
            "printf '\\377\\376 \\033[2J\\033]0;owned\\007 [/x]\\n'", id="bytes-and-escapes"
        ),
    ],
)
def test_a_flood_costs_bounded_memory_and_disk_and_changes_no_terminal(project, flood):
    project.may_fork = False  # A forked process would count all that the tests have loaded.
    project.agent(f"{flood}; {DONE}")
    task = project.add("Flood", "--check", flood)

    run, largest = project.start("run"), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [head := psutil.Process(run.pid), *head.children(recursive=True)]
            largest = max(largest, *(process.memory_info().rss for process in family))
        time.sleep(0.2)

    assert 0 < largest < 120_000_000
    assert "\x1b" not in project.note("background") + project("log", task).stdout
    assert sum(path.stat().st_size for path in project.ws.rglob("*")) < 2_000_000
    assert project.result(task)["status"] == "done"


def test_a_long_output_of_a_check_is_kept_whole(project):
    task = project.add("Count", "--type", "verify", "--check", "echo {1..100000}")
    project("run")
    words = project.read(f"tasks/{task}/attempts/1/check-1.txt").split()
    assert words[3:-2] == [str(number) for number in range(1, 100_001)]


def test_secrets_reach_no_record_stream_or_notification_even_when_split(project):
    halves = f"printf {SECRET[:9]}; sleep 0.3; echo {SECRET[9:]}; printf {SHAPED[:9]}; sleep 0.3; echo {SHAPED[9:]}"
    project.agent(f'{halves}; echo $MY_API_KEY >&2; layered ask "Use $MY_API_KEY?"; {DONE}')
    desk = {"command": ["sh", "-c", 'echo "$1" >> $NOTES/desk', "sh", "{message}"]}
    project.configure(notify={"command": desk})
    task = project.add("Leak", "--check", "echo $MY_API_KEY")
    project.env["MY_API_KEY"] = SECRET

    server = Server(project).start()
    wait_for(lambda: "Use [redacted]?" in project.note("desk"), 60)
    project("answer", "R-1", "reply", "yes")
    stream = server.raw("GET", f"/api/v1/tasks/{task}/events").text

    stored = "".join(path.read_text() for path in project.ws.rglob("*") if path.is_file())
    for text in stored, stream, project.note("desk"):
        assert "[redacted]" in text
        assert SECRET[:9] not in text
        assert SHAPED[:9] not in text


def test_a_moved_workspace_opens_and_a_deleted_state_file_is_rebuilt(project):
    project.agent()
    first = project.add("First")
    project("run")
    second = project.add("Second", "--after", first)
    project.root = project.root.rename(project.root.with_name("moved"))
    project.ws = project.root / "workspace"
    (project.ws / "session-state.md").unlink()

    project("run", "--trust")

    assert {row["id"] for row in project.state_file()["completed"]} == {first, second}
    assert len(project.prompts()) == 2
