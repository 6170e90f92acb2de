import pytest

from tests.end_to_end.test_planning import ASKING, MET, planner, plans, task
from tests.support.project import DONE


def test_run_shows_progress_and_asks_in_place(project, terminal):
    project.agent(f'case "$PROMPT" in *"用 UTC"*) {DONE};; *) echo "哪个时区？";; esac')
    project.add("修复日期", "--check", "test -f work.txt")

    terminal.type("layered run --confirm; echo exit=$?")
    terminal.wait_for("R-1 [confirm / cancel]:")
    terminal.type("maybe")
    terminal.wait_for("'maybe' is not an option")
    terminal.type("y")
    terminal.wait_for("R-2 [your reply / check / cancel]:")
    assert "│ 哪个时区？" in terminal.screen()
    terminal.type("用 UTC")

    terminal.wait_for("exit=0")
    assert "1 done and proven." in terminal.screen()


def test_a_notice_gets_a_line_of_its_own_and_ctrl_c_stops_the_run(project, terminal):
    project.agent("echo thinking hard; sleep 60")
    task = project.add()
    terminal.type("layered run --branch night")
    terminal.wait_for("thinking hard")
    assert "Work lands on the branch night." in map(str.rstrip, terminal.screen().splitlines())

    terminal.press("C-c")

    terminal.wait_for("Interrupted.")
    terminal.type("echo exit=$?")
    terminal.wait_for("exit=130")
    assert project.states() == {task: "queued"}


def test_an_untrusted_workspace_asks_once(project, terminal):
    project.add("Look", "--type", "verify", "--check", "true")

    terminal.type("export XDG_STATE_HOME=$NOTES; layered run; layered run; echo exit=$?")
    terminal.wait_for("Trust it? [y/N]")
    terminal.type("y")

    terminal.wait_for("exit=0")
    assert "1 done and checked." in terminal.screen()


def test_bash_completes_commands_and_ids(project, terminal):
    task = project.add()
    terminal.type('eval "$(layered completion bash)"')

    terminal.press("layered can", "Tab")
    terminal.wait_for("layered cancel")
    terminal.press("Tab")

    terminal.wait_for(f"layered cancel {task}")


def test_review_takes_one_key_for_each_task_and_the_doubtful_come_first(project, terminal):
    project.agent('echo $LAYERED_TASK_ID > $LAYERED_TASK_ID; echo "Status: done"')
    proven = project.add("Proven", "--check", "ls T-*")
    claimed, third = project.add("Claimed"), project.add("Third")
    project("run")
    terminal.type("NO_COLOR=1 PAGER='tr a-z A-Z' layered review")
    terminal.wait_for("[d]iff")
    assert f"{claimed} | 1 +\n[d]iff" in terminal.screen()
    terminal.press_when_asked("d")
    terminal.wait_for("DIFF --GIT")
    terminal.press_when_asked("u")
    terminal.wait_for("Why?")
    terminal.press("Enter")
    terminal.wait_for("any to keep")
    terminal.press("Enter")
    terminal.wait_for("Third")
    terminal.press_when_asked("r")
    terminal.wait_for("What should")
    terminal.type("shorter")
    terminal.wait_for("3/3")
    terminal.press_when_asked("k")
    terminal.wait_for("0 left to review")
    assert project.states() == {proven: "done", claimed: "undone", third: "queued"}


@pytest.mark.parametrize(
    ("command", "typed", "told", "plans_made"),
    [
        ("run", "", "Decided by the guardian: Dates are in UTC", 2),
        ("plan", "1b", "Decided by the guardian: Which format? → JSON", 3),
        ("run", None, "Assumed: Which format? → CSV", 2),
    ],
)
def test_a_first_plan_is_one_screen(project, terminal, command, typed, told, plans_made):
    again = ["Assumption: Keys are sorted\n" + task("json") + "Goals: open"] if typed else []
    planner(project, ASKING, *again, MET, park_after="2s" if typed is None else "5m")
    project.configure(checks={"always": ["true"]})

    terminal.type(f"layered {command} Export; echo exit=$?")
    if command == "run":
        terminal.wait_for("Any more?")
        terminal.type("")
    terminal.wait_for("Enter agrees.")
    for text in "a) CSV (recommended)", "- Dates are in UTC", "$ true", "Who pays", "200 agent":
        assert text in terminal.screen()
    if typed is not None:
        terminal.type(typed)
    terminal.wait_for("exit=0")
    assert ("- Keys are sorted" in terminal.screen()) == bool(typed)
    project("run")

    (prompt,) = project.prompts()
    assert told in prompt
    assert ("   b) JSON" in plans(project)[1]) == bool(typed)
    assert len(plans(project)) == plans_made
    assert ("Assumed, and not confirmed" in project("report").stdout) == (typed != "")
