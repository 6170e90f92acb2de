"""`mad`, `layered discuss`, and discussion as a task."""

import json
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.model_server import Cut, Fail, ModelServer, Say
from tests.support.project import DONE, is_alive, wait_for
from tests.support.real_clis import agent_settings
from tests.support.terminal import Terminal

CODEX_AGENT = str(Path(sys.executable).with_name("codex-agent"))


def reply(position, opinion="neutral", confidence=0.7, reasons="Because."):
    return f"{reasons}\nPosition: {position}\nOpinion: {opinion}\nConfidence: {confidence}\n"


def says(first, later=None):
    return f"""case "$PROMPT" in *"round 1."*) echo '{first}';; *) echo '{later or first}';; esac"""


@pytest.fixture
def pair(project):
    project.agent(
        says(reply("REST", confidence=0.9, reasons="alpha likes caching."), reply("REST", "agree")),
        "alpha",
    )
    project.agent(
        says(reply("GraphQL"), reply("REST", "agree", reasons="Changed by: the caching")), "beta"
    )
    project.env["MULTI_AGENT_BASE_DIR"] = str(project.notes / "talks")
    yield project
    project.mad("stop")


def lines(project, name, kind=None):
    path = next(project.notes.glob(f"talks/**/{name}.jsonl"))
    return [
        line
        for line in map(json.loads, path.read_text().splitlines())
        if kind in (None, line["type"])
    ]


def start(project, people="ann,bob", *options):
    return project.mad("new", "Which API?", "-p", people, *options).stdout.strip()


def facts(project, name):
    return json.loads(project.mad("status", name, "--json").stdout)


def test_the_real_claude_and_codex_disagree_and_then_agree(project, model):
    with closing(ModelServer()) as other:
        servers = {"claude": model, "codex": other}
        project.configure(
            agents={kind: agent_settings(kind, project.home, s.url) for kind, s in servers.items()}
        )
        model.script = [
            Say(reply("PostgreSQL", confidence=0.9, reasons="Many writers.")),
            Say(reply("PostgreSQL", "agree")),
        ]
        other.script = [Say(reply("SQLite")), Say(reply("PostgreSQL", "agree"))]

        found = project.json(
            "discuss", "new", "Which database?", "-p", "claude,codex", "--run", "--json"
        )

    assert (found["decision"], found["consensus"], found["round"]) == ("PostgreSQL", True, 2)
    assert ["Many writers." in request for request in other.requests] == [False, True]


def test_a_run_is_blind_then_anonymous_and_ends_in_an_archived_consensus(pair):
    pair.write("spec.md", "the spec\n")

    name = pair.mad(
        "new", "Which API?", "-p", "alpha,beta", "--run", "--input", "spec.md"
    ).stdout.split()[0]

    first, second = pair.prompts()[:2], pair.prompts()[2:]
    assert all("the spec" in prompt and "REST" not in prompt for prompt in first)
    betas = next(prompt for prompt in second if "[a participant] likes caching." in prompt)
    assert "alpha" not in betas
    assert "what changed it" in betas
    assert lines(pair, name)[-1] | {"ts": "", "seq": 0} == {
        "seq": 0,
        "ts": "",
        "from": "layered",
        "type": "end",
        "decision": "REST",
        "consensus": True,
    }
    assert (pair.notes / f"talks/archive/{name}.jsonl").exists()
    result = pair.note(f"talks/{name}-result.md")
    assert all(
        part in result
        for part in ("**Decision**: REST", "Changed by: the caching", "| GraphQL | 1 | beta |")
    )
    assert "GraphQL" in pair.mad("history", name).stdout
    assert "has ended" in pair.mad("ask", name, "More?", code=1).stderr


def test_an_invalid_reply_gets_one_reminder_and_the_rest_go_on(pair):
    pair.agent("echo I agree with everything", "vague")
    pair.agent("sleep 60", "silent")

    done = pair.mad(
        "new",
        "Which API?",
        "-p",
        "alpha,beta,vague,silent,nobody",
        "--run",
        "--timeout",
        "3",
        "--json",
    )

    found = json.loads(done.stdout)
    assert (found["decision"], sorted(found["absent"])) == ("REST", ["nobody", "silent", "vague"])
    assert sum("could not be counted" in prompt for prompt in pair.prompts()) == 1
    assert "### Absent" in pair.note(f"talks/{found['id']}-result.md")


def test_without_consensus_it_stays_open_and_end_says_so(pair):
    pair.agent(says(reply("GraphQL", "disagree")), "beta")
    name = pair.mad("new", "Which API?", "-p", "alpha,beta", "--run", code=3).stdout.split()[0]

    pair.mad("ask", name, "--to", "beta", "Even with caching?")
    pair.mad("run", name, code=3)
    pair.mad("end", name, "-d", "REST")

    assert ["Even with caching?" in prompt for prompt in pair.prompts()] == [False] * 4 + [True]
    assert lines(pair, name, "end")[0]["consensus"] is False
    assert "### Dissent\n- **beta**" in pair.mad("summary", name).stdout


def test_people_take_part_with_respond(pair):
    started = pair.mad("new", "Which API?", "-p", "ann,bob")
    name = started.stdout.strip()
    assert "Nobody serves ann, bob" in started.stderr
    for wrong in ["-o", "banana"], ["-c", "7"], ["-f", "eve"]:
        pair.mad("respond", name, "-f", "ann", *wrong, "x", code=2)

    pair.mad("respond", name, "-f", "ann", "--position", "SOAP", "To be corrected.")
    pair.mad("respond", name, "-f", "ann", "-c", "0.9", "--position", "REST", "Simple.")
    pair.mad("respond", name, "-f", "bob", "-", input="立场: gRPC\n意见: 另有方案\n信心: 0.6")
    assert "Simple." in pair.mad("prompt", name, "-f", "bob").stdout
    pair.mad("respond", name, "-f", "ann", "-o", "agree", "Yes.")
    pair.mad("respond", name, "-f", "bob", "-o", "同意", "好。")

    assert "Consensus: yes\nDecision: REST" in pair.mad("analyze", name).stdout


def test_background_participants_answer_once_each_however_many_watch(pair):
    pids = [
        pair.mad("start", agent).stdout.split("PID ")[1].partition(")")[0]
        for agent in ("alpha", "beta", "beta")
    ]
    started = pair.mad("new", "Which API?", "-p", "alpha,beta")
    name = started.stdout.strip()
    rivals = [pair.start("run", name, program="mad") for _ in range(2)]

    for rival in rivals:
        pair.finish(rival)

    assert (started.stderr, pids[1], len(pair.prompts())) == ("", pids[2], 4)
    assert "Stopped alpha, beta" in pair.mad("stop").stdout
    wait_for(lambda: not any(is_alive(int(pid)) for pid in pids))


def test_a_nickname_answers_in_the_discussions_folder(pair):
    pair.agent(f"pwd > $NOTES/folder; {says(reply('REST'))}", "alpha")
    pair.mad("start", "alpha", "--nickname", "alpha-1", "--interval", "2000")

    name = pair.mad("new", "Which API?", "-p", "alpha-1,bob", cwd=pair.home).stdout.strip()

    assert wait_for(lambda: lines(pair, name, "response"))[0]["from"] == "alpha-1"
    assert pair.note("folder").strip() == str(pair.home)


def test_twenty_writers_give_gapless_numbers(pair):
    name = start(pair)
    for writer in [pair.start("ask", name, f"q{n}", program="mad") for n in range(20)]:
        pair.finish(writer)

    assert [line["seq"] for line in lines(pair, name)] == list(range(1, 22))


def test_the_originals_lock_is_waited_for_and_a_stale_one_is_broken(pair):
    name = start(pair)
    lock = pair.notes / f"talks/{name}.jsonl.lock"
    lock.write_text(f"1:{round(time.time() * 1000)}")
    writer = pair.start("ask", name, "one", program="mad")
    pair.finish(pair.start("1.5", program="sleep"))
    assert lines(pair, name, "followup") == []

    lock.write_text(f"1:{round(time.time() * 1000) - 31_000}")

    pair.finish(writer)
    assert not lock.exists()


def test_a_torn_line_loses_no_later_message_of_either_program(pair):
    name = start(pair)
    theirs = '{"from":"ann","type":"response","round":1,"opinion":"agree","content":"theirs","seq":2,"new":{"a":1}}'
    with (pair.notes / f"talks/{name}.jsonl").open("a") as log:
        log.write('{"seq":2,"from":"bo' + theirs + '\n{"seq":3,"ty')

    pair.mad("ask", name, "ours")

    messages = json.loads(pair.mad("history", name, "--json").stdout)
    assert [(m["seq"], m.get("content")) for m in messages] == [
        (1, None),
        (2, "theirs"),
        (3, "ours"),
    ]


def test_end_all_and_list(pair):
    names = [start(pair), start(pair)]
    watcher = pair.start("watch", names[0], program="mad")

    pair.mad("end", "all", "-d", "Later")

    pair.finish(watcher)
    assert [facts(pair, name)["consensus"] for name in names] == [False, False]
    assert pair.mad("list").stdout.count("ended") == 2
    pair.mad("status", "../x", code=2)


def test_the_prompt_after_new(pair):
    pair.agent(says(reply("GraphQL", "disagree")), "beta")
    with closing(Terminal(pair)) as terminal:
        terminal.type("mad new 'Which API?' -p alpha,beta; echo exit=$?")
        terminal.wait_for("Run alpha, beta here? [Y/n]")
        terminal.type("y")
        terminal.wait_for("stalled, round 2")
        terminal.type("What about tooling?")
        terminal.wait_for("stalled, round 3")
        terminal.type("a")
        terminal.wait_for("First round:")
        terminal.type("end Use REST")
        terminal.wait_for("exit=0")
        assert "Ended: Use REST" in terminal.screen()


def test_the_prompt_ends_when_the_budget_stops_its_agents(pair):
    pair("budget", "--calls", "1")
    with closing(Terminal(pair)) as terminal:
        terminal.type("mad new 'Which API?' -p alpha,beta --run --watch; echo exit=$?")
        terminal.wait_for("exit=3")
        assert "Traceback" not in terminal.screen()


def test_material_loses_an_agents_secret_though_no_agent_is_run(pair):
    pair.agent(DONE, "alpha", env={"MY_TOKEN": "sesame-7Qm2Lp9Rt4"})
    pair.write("notes.txt", "it is sesame-7Qm2Lp9Rt4\n")

    name = start(pair, "ann,bob", "--input", "notes.txt")

    assert lines(pair, name)[0]["context"]["material"] == [["notes.txt", "it is [redacted]\n"]]


def test_codex_agent_is_start_codex(pair):
    pair.agent(says(reply("REST")), "codex")
    assert "codex now answers" in pair.mad("start-codex").stdout
    assert "served already" in pair("start", program=CODEX_AGENT).stdout
    assert "Stopped codex" in pair("stop", program=CODEX_AGENT).stdout


def test_a_tasks_decision_reaches_its_dependants(pair):
    pair.agent(DONE, "writer")
    choice = pair.add("Which API?", "--type", "畅谈会", "--agents", "alpha,beta")
    pair.add("Build it", "--after", choice, "--agent", "writer")

    pair("run")

    assert "**Decision**: REST" in pair.result(choice)["summary"]
    assert "First-round tally" in pair.read(f"tasks/{choice}/result.md")
    assert "**Decision**: REST" in pair.prompts()[-1]
    assert (pair.ws / f"discussions/{choice}.jsonl").exists()


def test_without_consensus_the_guardian_chooses_for_the_task(pair):
    pair.agent(says(reply("GraphQL", "disagree")), "beta")
    task = pair.add("Which API?", "--type", "discussion")
    pair("run", code=3)
    assert "1. REST (alpha)\n2. GraphQL (beta)" in pair.request()["message"]

    pair("answer", "R-1", "2")
    pair("run")

    assert pair.result(task)["summary"].startswith(
        "**Decision**: GraphQL\n\nThere was no consensus"
    )
    assert len(pair.prompts()) == 4


def local_model(project, model):
    project.settings["agents"]["local"] = {
        "kind": "openai",
        "base_url": f"{model.url}/v1",
        "model": "tiny",
    }
    project.configure()


def test_an_openai_agent_gets_the_input_files_and_takes_no_work(pair, model):
    local_model(pair, model)
    model.script = [Say(reply("REST"))]
    pair.add(
        "Which API?", "--type", "discussion", "--agents", "alpha,local", "--input", "README.md"
    )
    pair.add("Write", "--agent", "local")

    assert "no tools" in pair("run", code=3).stderr

    assert "The file README.md:\n```\nhello" in model.requests[0]
    assert list(pair.states().values()) == ["done", "waiting"]
    assert pair.json("status", "--json")["usage"] == {"input_tokens": 100, "output_tokens": 10}


@pytest.mark.parametrize(
    ("step", "error"), [(Cut("Half an answer"), "cut off"), (Fail(401), "refused (401)")]
)
def test_an_openai_failure_is_a_failure(project, model, step, error):
    local_model(project, model)
    model.script = [step]

    assert error in project.json("collab", "Why?", "--json", code=1)["models"][0]["error"]
