"""Collab, as a command and as a task."""

import json
import os
from contextlib import closing

import pytest

from tests.support.model_server import Fail, ModelServer, Say
from tests.support.project import DONE, wait_for
from tests.support.real_clis import BIN, agent_settings

FINDS = "printf '## Summary\\nSeen by {0}.\\n## Problems found\\n| Problem | Severity |\\n|-|-|\\n| a.py:1 leaks the key | {1} |\\n'"
# Each waits for the other, so neither ends unless they run at the same time.
MEETS = "touch $NOTES/{0}; until test -f $NOTES/{1}; do sleep 0.02; done; "


@pytest.fixture
def pair(project):
    project.agent(FINDS.format("a", "high"), "a", perspective="backend")
    project.agent(FINDS.format("b", "low"), "b", perspective="frontend")
    return project


@pytest.fixture
def real_pair(bare, model):
    """No workspace: the CLIs are found on PATH, and set up through the environment."""
    with closing(ModelServer()) as other:
        for kind, server in ("codex", model), ("gemini", other):
            bare.env |= agent_settings(kind, bare.home, server.url)["env"]
            (bare.bin / kind).symlink_to(BIN / kind)
        bare.env["GEMINI_MODEL"] = "gemini-2.5-pro"
        yield model, other


@pytest.mark.parametrize(
    ("codex", "gemini", "code", "state", "statuses"),
    [
        pytest.param(Say("Fine."), Say("Also fine."), 0, "SUCCESS", ["done", "done"], id="success"),
        pytest.param(Say("Fine."), Fail(400), 3, "DEGRADED", ["done", "failed"], id="one-failing"),
    ],
)
def test_the_real_codex_and_gemini(bare, real_pair, codex, gemini, code, state, statuses):
    real_pair[0].script, real_pair[1].script = [codex], [gemini]

    arguments = "collab", "Review this", "--agents", "codex,gemini", "--json"
    found = bare.json(*arguments, code=code, input="+ a new line")

    assert (found["status"], [model["status"] for model in found["models"]]) == (state, statuses)
    assert all(model["session_id"] for model in found["models"])
    for server, view, status in zip(real_pair, ("backend", "frontend"), statuses, strict=True):
        assert "+ a new line" in server.requests[0]
        assert f"perspective is: {view}" in server.requests[0]
        assert (view in found["missing_dimensions"]) == (status != "done")
    assert len(real_pair[0].requests) == 1
    assert sorted(os.listdir(bare.root)) == [".git", "README.md"]


def test_resume_goes_on_in_the_named_session(bare, real_pair):
    real_pair[0].script = [Say("Remember the walrus."), Say("Still here.")]
    first = bare.json("collab", "One", "--agents", "codex", "--json")["models"][0]["session_id"]

    again = bare.json("collab", "Two", "--agents", "codex", "--json", "--resume", f"codex={first}")

    assert again["models"][0]["session_id"] == first
    assert "walrus" in real_pair[0].requests[1]


def test_agents_run_at_once_and_get_the_same_material(pair):
    pair.agent(MEETS.format("a", "b") + FINDS.format("a", "high"), "a")
    pair.agent(MEETS.format("b", "a") + FINDS.format("b", "low"), "b")
    pair.write("README.md", "changed\n")
    pair.write("spec.txt", "the spec\n")

    done = pair(
        "collab", "Why?", "--diff", "--input", "spec.txt", "--role", "reviewer", input="piped"
    )

    assert all(
        text in prompt
        for prompt in pair.prompts()
        for text in ("+changed", "the spec", "piped", "reviewer")
    )
    assert "## Findings of a\n\n### Summary\nSeen by a." in done.stdout
    assert "| [a, b] a.py:1 leaks the key | ⚡ conflict: a: high / b: low |" in done.stdout
    assert "## collab complete ✅" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "piped"), [(["--diff"], None), ([], ""), (["--diff", "nowhere"], None)]
)
def test_an_empty_diff_exits_2_before_any_call(pair, arguments, piped):
    pair("collab", "Review", *arguments, input=piped, code=2)
    assert pair.prompts() == []


def test_serial_shows_the_first_answer_to_the_second(pair):
    pair("collab", "Why?", "--serial")
    assert ["Seen by a." in prompt for prompt in pair.prompts()] == [False, True]


@pytest.mark.parametrize("first_try", ["exit 1", "sleep 60"], ids=["failed", "silent"])
def test_one_retry_within_the_timeout(pair, first_try):
    pair.agent(f"mkdir $NOTES/tried 2>/dev/null && {first_try}; echo Second time lucky", "b")

    found = pair.json("collab", "Why?", "--json", "--timeout", "6")

    assert (found["status"], found["models"][1]["output"]) == ("SUCCESS", "Second time lucky")
    assert len(pair.prompts()) == 3


def test_when_one_fails_twice_and_one_stays_silent_the_collab_fails(pair):
    pair.agent("exit 1", "a"), pair.agent("sleep 60", "b")

    found = pair.json("collab", "Why?", "--json", "--timeout", "3", code=1)

    statuses = [model["status"] for model in found["models"]]
    assert (found["status"], statuses) == ("FAILED", ["failed", "timeout"])


@pytest.mark.parametrize(("policy", "code"), [("ask", 3), ("accept", 0), ("fail", 1)])
def test_on_degraded(pair, policy, code):
    pair.agent("echo out of order >&2; exit 1", "b", perspective="frontend")
    pair.configure(on_degraded=policy)
    task = pair.add("Look", "--type", "verify", "--agents", "a,b")

    found = pair.json("collab", "Why?", "--json", "--role", "architect", code=code)
    pair("run", code=code)

    assert (found["degraded_level"], found["missing_dimensions"]) == ("ACCEPTABLE", ["frontend"])
    assert "out of order" in found["degraded_reason"]
    assert pair.states() == {task: {"ask": "waiting", "accept": "done", "fail": "failed"}[policy]}


def test_a_degraded_task_goes_on_from_the_answer_and_logs_its_critical_events(pair):
    pair.agent("exit 1", "b", perspective="frontend")
    task = pair.add(
        "Look", "--type", "verify", "--agents", "a,b", "--check", "true", "--criterion", "sane"
    )
    pair("run", code=3)

    pair("answer", "R-1", "use")
    pair("run")

    assert len(pair.prompts()) == 3
    assert "Missing perspective: frontend" in pair.result(task)["summary"]
    events = pair.events(task, "critical_event")
    fields = "type timestamp task_id backend session_id duration_ms degraded_reason event message"
    assert all(list(event) == fields.split() for event in events)
    assert [e["event"] for e in events if e["backend"] == "both"] == [
        "state_changed",
        "state_changed",
        "degraded",
    ]
    assert "degraded_reason=b failed" in pair("log", task, "--kind", "critical").stdout
    assert "event degraded" in pair("log", task, "--kind", "poll").stdout


def test_the_default_agent_writes_from_the_findings_and_the_checks_decide(pair):
    pair.agent(DONE, "writer")
    pair.configure(agent="writer")
    task = pair.add("Build", "--agents", "a,b", "--check", "test -f work.txt")

    pair("run")

    assert all(f"Seen by {name}." in pair.prompts()[2] for name in "ab")
    result = pair.result(task)
    assert [s["heading"] for s in result["extra"]["sections"]] == [
        "Findings of a (backend)",
        "Findings of b (frontend)",
    ]
    assert result["problems"][0]["problem"].startswith("[a, b]")


def test_when_all_fail_the_task_can_go_to_the_default_agent(pair):
    pair.agent("exit 1", "a"), pair.agent('printf "%s" "$PROMPT"', "b"), pair.agent(DONE, "writer")
    pair.configure(agent="writer")
    pair.add("Build", "--agents", "a,b")
    assert "What to try" in pair("run", code=3).stderr

    pair("answer", "R-1", "solo")

    assert "1 done" in pair("run").stdout


def test_a_panel_that_writes_is_not_done(pair):
    pair.agent("touch oops; echo Fine", "b")
    task = pair.add("Look", "--type", "verify", "--agents", "a,b")

    pair("run", code=1)

    assert pair.result(task)["options"]["reason"] == "not_read_only"


def test_a_silent_model_is_warned_of_and_can_be_cancelled(pair):
    pair.agent("sleep 60", "b")
    pair.configure(
        on_degraded="accept", progress={"warning_threshold": 1500, "progress_interval": 200}
    )
    task = pair.add("Look", "--type", "verify", "--agents", "a,b")
    run = pair.start("run")

    request = pair.request()
    assert (request["kind"], pair.states()[task]) == ("slow", "running")
    pair("answer", request["id"], "Cancel b")

    pair.finish(run)
    assert "b was cancelled" in pair.result(task)["summary"]
    assert "timer" in [poll["trigger"] for poll in pair.events(task, "poll")]


def test_a_solo_task_reports_too_and_an_unanswered_warning_stops_nothing(project):
    project.agent(f"until grep -q slow workspace/journal.jsonl; do sleep 0.05; done; {DONE}")
    project.configure(progress={"warning_threshold": 200})
    task = project.add()

    project("run")

    assert [poll["kind"] for poll in project.events(task, "poll")][:2] == ["running", "slow"]
    assert project.json("inbox", "--json") == []


def test_on_a_terminal_a_piped_collab_asks_whether_to_use_a_degraded_result(pair, terminal):
    pair.agent("exit 1", "b")

    terminal.type("echo a diff | layered collab Why; echo exit=$?")
    terminal.wait_for("[use / retry / fail]:")
    terminal.type("y")

    terminal.wait_for("exit=0")


def test_watch_lines_up_chinese_and_answers_with_one_key(project, terminal):
    project.agent(
        'layered ask "用哪种[/x]颜色？" --option 红 --option 蓝 > work.txt; echo Status: done'
    )
    project.add("粉刷围栏", "--check", "grep -x 蓝 work.txt")
    project.add("Second", "--type", "verify", "--check", "true")
    piped, run = project.start("watch"), project.start("run")
    terminal.type("layered watch; echo left=$?")
    terminal.wait_for("[1] 红   [2] 蓝")
    box = [line for line in terminal.screen().splitlines() if line.startswith("│")]
    assert {len(line) + sum(ord(c) > 0x2E80 for c in line) for line in box} == {120}
    assert all(text in terminal.screen() for text in ("粉刷围栏", "Queue (1)", "1 agent call"))

    wait_for(lambda: terminal.press("2") or project.journal("answered"))

    project.finish(run)
    terminal.wait_for("2 done")
    terminal.press("q")
    terminal.wait_for("left=0")
    assert piped.poll() is None
    assert "\x1b" not in project.note("background")


@pytest.mark.parametrize("shown", [True, False])
def test_show_reasoning(project, shown):
    thought = {
        "type": "assistant",
        "message": {"content": [{"type": "thinking", "thinking": "hmm, walrus"}]},
    }
    result = {"type": "result", "subtype": "success", "result": "Status: done"}
    script = f"read line; echo '{json.dumps(thought)}'; echo '{json.dumps(result)}'"
    project.configure(
        agents={"c": {"kind": "claude", "command": ["sh", "-c", script]}},
        progress={"show_reasoning": shown},
    )
    project.add("Look", "--type", "verify")

    assert ("walrus" in project("run").stderr) == shown
