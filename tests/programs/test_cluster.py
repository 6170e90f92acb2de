"""What works on one machine works through a real Temporal server."""

import base64
import json
import os
import ssl
from contextlib import closing

import hpack
import trustme

from layered.cluster.messages import PART_BYTES, Sorter, pack
from layered.contracts.wire import Artifact
from tests.end_to_end.test_discussion import reply, says
from tests.support.cluster import Cable, free_port
from tests.support.model_server import Say, Shell
from tests.support.project import is_alive, wait_for
from tests.support.real_clis import add_sandbox, agent_settings
from tests.support.server import Server

OWN_FILE = 'echo "$MACHINE" > "$LAYERED_TASK_ID.txt"; echo "Status: done"'


def test_a_worker_pushes_no_secret(project, cluster):
    secret = "glpat" + "-Xy7Qm2Lp9Rt4Vb8Nc3Kd"
    cluster.worker("ann", f"echo {secret} > made; echo Status: done")
    project.add("Work", "--attempts", 1)
    project.finish(cluster.run(), 1)
    pushed = project.git("log", "--all", "-p")
    assert ("[redacted]" in pushed, secret in pushed) == (True, False)


def test_a_check_that_holds_a_secret_is_not_sent(project, cluster):
    project.env["SHOP_KEY"] = "planted-8Hq2xV71"
    cluster.worker("ann", OWN_FILE)
    project.add("Work", "--check", "! grep -rF planted-8Hq2xV71 .")
    said = project("run", "--unattended", "--cluster", cluster.address, code=3)
    assert ("holds a secret" in said.stdout + said.stderr, project.prompts()) == (True, [])


def test_a_graph_of_tasks_lands_once_each_and_leaves_the_remote_as_it_was(project, cluster):
    script = f'echo "$MACHINE" >> "$NOTES/starts"; until [ -e "$NOTES/go" ]; do sleep 0.1; done; {OWN_FILE}'
    for name in "ann", "bob":
        cluster.worker(name, script)
    left, right = project.add("Left"), project.add("Right", "--check", "test -f README.md")
    both = f"test -f {left}.txt -a -f {right}.txt"
    last = project.add("Join", "--after", left, "--after", right, "--check", both)
    project.write("unpushed.txt", "only the strategist has this\n")
    project.commit()
    before = cluster.refs()

    run = cluster.run("--jobs", 2)
    wait_for(lambda: sorted(project.note("starts").split()) == ["ann", "bob"], 90)
    status = project("status").stdout
    (project.notes / "go").touch()
    project.finish(run)

    assert " on ann: T-" in status
    assert " on bob: T-" in status
    assert [line["task"] for line in project.journal("settled")][-1] == last
    assert len(project.prompts()) == len(project.journal("called")) == 3
    subjects = project.git("log", "--format=%s").split("\n")
    assert [subjects.count(title) for title in ("Left", "Right", "Join")] == [1, 1, 1]
    assert "Status: done" in project.read(f"tasks/{last}/attempts/1/reply.md")
    assert cluster.refs() == before
    for machine in cluster.workers.values():
        assert machine.git("worktree", "list").count("/tree-") == 1, "one tree is used again"
        assert "layered" not in machine.git("for-each-ref")


def test_a_permission_a_cancel_and_spend_through_the_api(project, cluster, model):
    machine = cluster.clone("ann", 'echo $$ > "$NOTES/pid"; sleep 600')
    machine.settings["agents"]["claude"] = agent_settings("claude", machine.home, model.url)
    machine.configure()
    cluster.start(machine)
    project.configure(agents={"claude": {}, "mine": {"kind": "command", "command": ["absent"]}})
    model.script = [Shell("touch made"), Say("Status: done")]
    server = Server(project).start("--cluster", cluster.address)

    task = server.create("Make it")
    asking = server.wait(task, "awaiting_approval")
    assert asking["worker"] == "ann"
    assert "On ann, claude wants to run: touch made" in json.dumps(asking["pendingConfirmation"])
    server(f"/tasks/{task}/interact", {"action": "approve"})
    server.wait(task, "completed")
    assert (project.root / "made").exists()
    assert project.json("status", "--json")["usage"]["cost_usd"] > 0

    task = server.create("Wait", agent="mine")
    pid = int(wait_for(lambda: project.note("pid"), 60))
    server(f"/tasks/{task}/cancel", {})
    project.wait_until_settled(2)
    assert project.states()[task] == "cancelled"
    assert not is_alive(pid)


def test_a_task_goes_only_to_a_worker_with_its_agents_in_every_mode(project, cluster):
    absent = {"kind": "command", "command": ["absent"]}
    project.configure(
        agents=dict.fromkeys(["mine", "alpha", "beta"], absent), panel=["alpha", "beta"]
    )
    cluster.worker("ann", OWN_FILE)
    talk = project.add("Which API?", "--type", "discussion")
    review = project.add("Review it", "--type", "verify", "--mode", "collab")
    plain = project.add("Plain")
    project.add("Only check", "--mode", "checks", "--check", 'test "$MACHINE"')

    run = cluster.run()
    project.wait_until_settled(2)
    status = project("status").stdout
    assert f"{talk} waits for a worker with alpha and beta: ann has mine." in status
    assert "Next: layered worker" in status
    assert (project.root / f"{plain}.txt").read_text() == "ann\n"

    machine = cluster.clone("bob", agents=())
    machine.agent(says(reply("REST"), reply("REST", "disagree") + "Status: done"), "alpha")
    machine.agent(says(reply("SOAP"), reply("SOAP", "disagree") + "Status: done"), "beta")
    cluster.start(machine)
    project.finish(run, 3)
    assert project.states()[review] == "done"
    assert project.note("background").count("ann has mine.") == 1
    calls = len(project.prompts())
    project("answer", project.request()["id"], "reply", "gRPC")
    project.finish(cluster.run())

    assert "gRPC" in project.result(talk)["summary"]
    assert len(project.prompts()) == calls, "the discussion went on from its log"
    kinds = [
        json.loads(line)["type"] for line in project.read(f"discussions/{talk}.jsonl").splitlines()
    ]
    assert (kinds.count("start"), kinds[-1]) == (1, "end")


def test_a_parked_task_takes_its_uncommitted_work_to_another_worker(project, cluster):
    script = """
        [ -e half.txt ] || echo "$MACHINE" > half.txt
        git status --porcelain > "$NOTES/status"
        layered ask "Which colour?" > "$NOTES/colour" && cp "$NOTES/colour" colour.txt
        echo "Status: done"
    """
    project.configure(park_after="1s")
    first = cluster.worker("ann", script)
    task = project.add("Paint", "--check", "grep -q green colour.txt")
    project.finish(cluster.run(), 3)
    first.terminate()
    cluster.workers["ann"].finish(first, 130)

    project("answer", project.request()["id"], "reply", "green")
    cluster.worker("bob", script)
    project.finish(cluster.run())

    assert project.note("status") == "A  half.txt\n"
    assert (project.root / "half.txt").read_text() == "ann\n"
    assert project.git("log", "--format=%s") == "Paint\nwork\n"
    assert project.result(task)["options"]["attempt"] == 1


def test_a_conflict_goes_back_to_a_worker_and_the_budget_holds(project, cluster):
    script = """
        echo "$LAYERED_TASK_ID" >> "$NOTES/starts"
        until [ "$(wc -l < "$NOTES/starts")" -ge 2 ]; do sleep 0.1; done
        echo "$LAYERED_TASK_ID" >> README.md; echo "Status: done"
    """
    project.configure(budget={"calls": 2})
    cluster.worker("ann", script, "--slots", 2)
    tasks = [project.add(title) for title in ("One", "Two")]

    project.finish(cluster.run("--jobs", 2), 3)
    assert len(project.prompts()) == 2
    project.configure(budget={"calls": 3})
    project.finish(cluster.run("--jobs", 2))

    assert "README.md" in project.prompts()[2]
    assert sorted((project.root / "README.md").read_text().split()) == [*tasks, "hello"]


def headers_of(stream):
    """Of what an HTTP/2 client sent."""
    decoder, at, found = hpack.Decoder(), 24, []
    while at + 9 <= len(stream):
        length = int.from_bytes(stream[at : at + 3])
        if stream[at + 3] == 1:
            found += decoder.decode(bytes(stream[at + 9 : at + 9 + length]))
        at += 9 + length
    return found


def test_tls_a_namespace_and_an_api_key_and_no_key_or_large_payload_travels(project, cluster):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    ca, client = project.notes / "ca.pem", project.notes / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(client)
    project.configure(
        cluster={
            "namespace": cluster.namespace,
            "ca": str(ca),
            "cert": str(client),
            "key": str(client),
        }
    )
    project.agent(env={"MY_TOKEN": "secret-of-the-strategist"})
    machine = cluster.clone("ann", f'env > "$NOTES/env"; echo "$MY_TOKEN"; {OWN_FILE}')
    machine.env |= {"TEMPORAL_API_KEY": "secret-for-temporal", "MY_TOKEN": "secret-7Qm2Lp9Rt4"}
    project.env["SHOP_KEY"] = "secret-Zk39fLw0"
    noise = "\n".join(os.urandom(500).hex() for _ in range(700))
    project(
        "add",
        "--file",
        "-",
        input=f"# Task: Big\n\n## Goal\n\nUse secret-Zk39fLw0.\n\n## Background\n\n{noise}\n",
    )

    with closing(Cable(cluster.port, context)) as cable:
        worker = cluster.start(machine, address=cable.address)
        project("run", "--cluster", cable.address)
        worker.terminate()
        machine.finish(worker, 130)

    assert any(("authorization", "Bearer secret-for-temporal") in headers_of(s) for s in cable.sent)
    assert "secret-for-temporal" not in project.note("env")
    assert noise in project.prompts()[0]
    listed = json.loads(
        cluster.temporal("workflow", "list", "-n", cluster.namespace, "-o", "json").stdout
    )
    [name] = [
        w["execution"]["workflowId"] for w in listed if w["type"]["name"] == "layered-dispatch"
    ]
    shown = cluster.temporal(
        "workflow",
        "show",
        "-n",
        cluster.namespace,
        "-w",
        name,
        "-o",
        "json",
        "--no-json-shorthand-payloads",
    )
    signals = (
        e.get("workflowExecutionSignaledEventAttributes")
        for e in json.loads(shown.stdout)["events"]
    )
    parts = [
        base64.b64decode(signal["input"]["payloads"][0]["data"]) for signal in signals if signal
    ]
    assert PART_BYTES <= max(map(len, parts)) < PART_BYTES + 100
    letters = repr([*map(Sorter().add, parts)])
    assert "Status: done" in letters
    assert "secret-" not in letters


def test_a_letter_survives_parts_that_come_twice():
    letter, sorter = [Artifact("big", os.urandom(600_000).hex())], Sorter()
    first, *rest = pack(letter)
    assert list(filter(None, map(sorter.add, [first, first, *rest, first, *rest]))) == [letter]


def test_what_cannot_work_is_said_at_once_and_touches_no_task(project):
    task, nobody = project.add(), f"127.0.0.1:{free_port()}"

    assert "`git push origin` must work" in project("run", "--cluster", nobody, code=2).stderr
    project.git("clone", "-q", "--bare", ".", project.notes / "remote.git")
    project.git("remote", "add", "origin", project.notes / "remote.git")
    assert "is not HOST:PORT" in project("worker", "--cluster", "localhost", code=2).stderr
    refused = project("run", "--cluster", nobody, code=2).stderr

    assert f"Temporal at {nobody} cannot be used: Connection refused" in refused
    assert project.states() == {task: "queued"}


def test_a_workers_own_sandbox_holds_and_its_agent_can_ask(project, cluster):
    script = 'touch ~/made; layered ask "Which?" > answer.txt; echo "Status: done"'
    machine = cluster.clone("ann", script)
    add_sandbox(machine)
    machine.agent(script, permissions="sandbox")
    cluster.start(machine)
    project.add("Ask", "--check", "! touch ~/checked")
    run = cluster.run()
    project("answer", project.request()["id"], "reply", "blue")
    project.finish(run)
    assert (project.root / "answer.txt").read_text() == "blue\n"
    assert not (machine.home / "made").exists()


def test_a_note_reaches_an_agent_on_a_worker(project, cluster):
    waits = 'touch "$NOTES/began"; until [ -e "$NOTES/go" ]; do sleep 0.1; done'
    cluster.worker("ann", f"{waits}; {OWN_FILE}")
    task = project.add("Write", "--attempts", "1")
    run = cluster.run()
    wait_for((project.notes / "began").exists, 90)
    project("tell", task, "use tabs")
    (project.notes / "go").touch()
    project.finish(run)
    assert ["use tabs" in prompt for prompt in project.prompts()] == [False, True]


def test_a_task_waits_in_its_lane_for_a_free_slot(project, cluster):
    cluster.worker("ann", OWN_FILE)
    tasks = [project.add("One"), project.add("Two")]
    project.finish(cluster.run("--jobs", 2))
    turns = [line["task"] for line in project.journal() if line["type"] in ("placed", "verdict")]
    assert turns == [tasks[0], tasks[0], tasks[1], tasks[1]]
    assert project.journal("released") == []
