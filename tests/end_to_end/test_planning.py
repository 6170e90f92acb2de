"""From a goal to finished work."""

import re
import time
from contextlib import closing

import pytest

from layered import Task
from layered.state.lines import Settled
from layered.store import records
from layered.store.workspace import Workspace
from tests.end_to_end.test_discussion import reply
from tests.support.model_server import ModelServer, Say, Shell
from tests.support.project import DONE, wait_for
from tests.support.real_clis import agent_settings

MET = "All is there.\nGoals: met"


def task(name, check="true", **fields):
    lines = "".join(f"- **{key}**: {text}\n" for key, text in fields.items())
    return f"# Task: {name}\n- **Task ID**: {name}\n{lines}## Completion criteria\n- [ ] ok: `$ {check}`\n\n"


ASKING = (
    "Question: Which format?\nOption: CSV\nOption: JSON\n\nAssumption: Dates are in UTC\n\n"
    f"{task('csv')}Goals: open"
)


def planner(project, *replies, **settings):
    """Gives `replies` in turn, and then the last one again. Its prompts go to the note `plans`."""
    for number, text in enumerate(replies, 1):
        (project.notes / f"reply-{number}").write_text(text)
    script = f"""cat >> $NOTES/plans; echo ===== >> $NOTES/plans; n=$(grep -c '^=====' $NOTES/plans)
        cat $NOTES/reply-$n 2>/dev/null || cat $NOTES/reply-{len(replies)}"""
    project.agent(DONE)
    project.settings["agents"]["head"] = {"kind": "command", "command": ["sh", "-c", script]}
    project.configure(
        **{"planner": "head", "allow_commands": ["true", "false", "test"], **settings}
    )


def today():
    return time.strftime("T-%Y%m%d")


def plans(project):
    return project.note("plans").split("=====\n")[:-1]


def by_title(project):
    return {row["title"]: row["state"] for row in project.json("list", "--json")}


def test_a_goal_becomes_merged_commits_with_the_real_clis(project, model):
    diamond = (
        "# Task: choose\n- **Task ID**: choose\n- **Type**: discussion\n\n"
        + task("left", "grep -q left README.md", After="choose")
        + task("right", "grep -q right README.md", After="choose")
        + task("join", "test -f joined", After="left, right", Attempts="1")
        + task("docs", "test -f docs", After="join")
    )
    planned, started = [], set()

    def script(text):
        if "You are the planner" in text:
            planned.append(text)
            if len(planned) == 2:
                failed = re.search(r"(T-[\d-]+) ❌ join", text)[1]
                return Say(task("joined", "test -f joined", Replaces=failed) + "Goals: open")
            return Say(diamond + "Goals: open" if len(planned) == 1 else MET)
        if "You take part in a discussion" in text:
            return Say(reply("Use CSV"))
        name = re.search(r"^# Task: (\w+)", text, re.M)[1]
        turn = name, "could not land" in text
        if turn in started or name == "join":
            return Say("Status: done")
        started.add(turn)
        if name in ("left", "right"):
            assert "Use CSV" in text
            wait_for(lambda: {("left", False), ("right", False)} <= started, 90)
            return Shell(f"echo {name} >> README.md")
        return Shell(f"touch {name}")

    with closing(ModelServer()) as other:
        model.script = other.script = script
        agents = {
            kind: agent_settings(kind, project.home, s.url) | {"permissions": "allow"}
            for kind, s in (("claude", model), ("codex", other))
        }
        project.configure(
            agents=agents, allow_commands=["grep", "test"], checks={"final": ["test -f docs"]}
        )
        project.commit()

        run = project("run", "Add CSV export", "--jobs", "3")

    assert "Goal met" in run.stdout
    assert by_title(project) == dict.fromkeys(
        ["choose", "left", "right", "joined", "docs"], "done"
    ) | {"join": "failed"}
    assert sorted(project.git("show", "HEAD:README.md").split()) == ["hello", "left", "right"]
    assert (project.git("status", "--porcelain"), len(project.journal("rebuffed"))) == ("", 1)
    assert "`test -f docs` fails" in planned[0]
    assert project.state_file()["goals"] == [{"text": "Add CSV export", "checked": True}]
    report = project("report").stdout
    assert all(
        part in report
        for part in ("landed as", "checked: ok", "| claude |", "```mermaid", " --> ", "replaced by")
    )


def test_a_bad_plan_goes_back_twice_and_none_of_it_is_queued(project):
    planner(
        project,
        task("a") + task("b", After="nowhere") + "Goals: open",
        task("a", Priority="P9") + "Goals: open",
        "Hm.",
    )

    project("run", "Ship", code=3)

    assert "unknown task nowhere" in plans(project)[1]
    assert "unknown priority" in plans(project)[2]
    assert (len(plans(project)), project.states(), project.request()["kind"]) == (3, {}, "planning")


def test_a_plans_commands_are_approved_once_and_plan_only_plans(project):
    planner(project, task("a", "touch ran") + task("b", "ls") + "Goals: open", MET)
    assert "queued" not in project("plan", "Ship").stdout
    project("run", code=3)
    (request,) = project.json("inbox", "--json")
    assert "$ touch ran" in request["message"]
    assert project.prompts() == []

    project("answer", request["id"], "approve")
    project("run")

    assert (len(project.journal("asked")), by_title(project)) == (1, {"a": "done", "b": "done"})


def test_confirm_shows_the_plan_first_and_a_rejection_reaches_the_planner(project):
    planner(project, task("a") + "Goals: open", task("b") + "Goals: open", MET)
    project("run", "Ship", "--confirm", code=3)

    project("answer", "R-1", "reject", "Too grand")
    project("run", "--confirm", code=3)
    project("answer", "R-2", "approve")
    project("run", "--confirm")

    assert "Too grand" in plans(project)[1]
    assert by_title(project) == {"a": "cancelled", "b": "done"}


@pytest.mark.parametrize(
    ("replies", "settings", "why"),
    [
        pytest.param(
            [MET], {"checks": {"final": ["false"]}}, "`false` fails", id="final-check-is-red"
        ),
        pytest.param(
            [task("a", "false") + "Goals: open", MET],
            {},
            "no task replaces it",
            id="failure-stands",
        ),
        pytest.param([task("a") + "Goals: open"], {}, "repeats an earlier plan", id="repeats"),
        pytest.param(
            [task(f"t{n}", "false") + "Goals: open" for n in range(9)],
            {},
            "nothing done",
            id="no-progress",
        ),
        pytest.param(["I need the key.\nGoals: blocked"], {}, "I need the key", id="blocked"),
    ],
)
def test_the_goal_is_not_ticked_and_planning_stops_to_ask(project, replies, settings, why):
    planner(project, *replies, attempts=1, **settings)

    project("run", "Ship", code=3)

    assert why in project.request()["message"]
    assert len(plans(project)) <= 4
    assert project.state_file()["goals"] == [{"text": "Ship", "checked": False}]
    project("answer", "R-1", "stop")
    assert "Nothing to do" in project("run").stdout


def test_the_planner_can_withdraw_a_queued_task_and_counts_against_the_budget(project):
    planner(project, "x", budget={"calls": 2})
    stale = project.add("Stale")
    (project.notes / "reply-1").write_text(f"Withdraw: {stale}\n\n{task('a')}Goals: open")
    project("plan", "Ship")

    assert "2 agent calls is spent" in project("run", code=3).stdout
    assert by_title(project) == {"Stale": "cancelled", "a": "done"}


def test_on_a_terminal_a_goal_starts_with_its_caps_and_the_commands_to_allow(project, terminal):
    planner(project, task("a", "ls work.txt") + "Goals: open", MET)

    terminal.type("layered run Ship; echo exit=$?")
    terminal.wait_for("Any more?")
    assert "Caps: 200 agent calls, 8h00m" in terminal.screen()
    terminal.type("ls, make")

    terminal.wait_for("exit=0")


def test_unattended_denies_a_prompt_and_the_report_lists_it(project, model):
    project.configure(agents={"claude": agent_settings("claude", project.home, model.url)})
    model.script = [Shell("touch asked"), Say("Status: partial")]
    project.add()

    project("run", "--unattended", code=1)

    assert "The settings do not allow this" in model.requests[1]
    assert "Denied: `touch asked`" in project("report").stdout


def test_the_planners_prompt_stays_bounded(project):
    ws, long = Workspace(project.ws), "word " * 200
    new = [records.NewTask(Task(id=f"T-{n}", title=long), b"# Task: x\n") for n in range(1000)]
    ids = records.add(ws, new, "command", vouched=True)
    ws.record(*[Settled(task=name, status="failed", output=long[:120]) for name in ids])
    planner(project, MET)

    project("run", "Ship")

    assert len(plans(project)[0]) < 16_000


def test_a_task_in_mode_plan_gets_a_planner_of_its_own(project):
    planner(project, task("inner", Mode="plan") + "Goals: open", task("leaf") + "Goals: open", MET)
    project.agent(f"until test -f $NOTES/go; do sleep 0.05; done; {DONE}")
    outer = project.add("outer", "--mode", "plan", "--check", "test -f work.txt")
    project.add("after", "--after", outer)
    run = project.start("run")
    wait_for(project.prompts)
    assert re.search(r"P1  outer\n.*P1  └ inner\n.*P1    └ leaf\n", project("status").stdout)
    assert ["**Mode**: plan" in prompt for prompt in plans(project)] == [True, False]

    (project.notes / "go").touch()

    project.finish(run)
    assert set(by_title(project).values()) == {"done"}
    assert project.result(outer)["verification"][0]["verdict"] == "checked"
    assert "inner" in project.read(f"tasks/{outer}/session-state.md")


def test_cancelling_a_plan_cancels_its_tasks(project):
    planner(project, task("a") + task("b") + "Goals: open")
    project.agent("sleep 60")
    outer = project.add("outer", "--mode", "plan")
    run = project.start("run")
    wait_for(project.prompts)

    project("cancel", outer)

    project.finish(run, 1)
    assert set(project.states().values()) == {"cancelled"}


def test_a_replan_is_asked_about_once_and_a_rejected_replacement_replaces_nothing(project):
    planner(
        project,
        task("a", "false") + "Goals: open",
        task("b", "ls", Replaces=f"{today()}-01") + "Goals: open",
        MET,
        attempts=1,
    )
    project("run", "Ship", code=3)
    assert [request["kind"] for request in project.json("inbox", "--json")] == ["plan"]

    project("answer", "R-1", "reject")

    assert "no task replaces it" in project("run", code=3).stderr


def test_a_replacement_cannot_close_a_cycle(project):
    first = task("a", "false") + task("z", After="a") + "Goals: open"
    planner(
        project,
        first,
        task("b", Replaces=f"{today()}-01", After=f"{today()}-02") + "Goals: open",
        attempts=1,
    )

    assert "makes a cycle" in project("run", "Ship", code=3).stderr


def test_a_cap_on_dollars_alone_leaves_the_default_on_calls_and_plans_count_as_tasks(project):
    planner(
        project,
        task("a", Mode="plan") + "Goals: open",
        MET,
        task("b", Mode="plan") + "Goals: open",
        budget={"usd": 1, "tasks": 1},
    )

    run = project("run", "Ship", code=3)

    assert "Caps: $1, 200 agent calls, 1 tasks" in run.stderr
    assert len(project.journal("aimed")) == 2
