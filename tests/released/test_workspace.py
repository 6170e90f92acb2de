"""A workspace that a release wrote opens whole, and its work goes on."""

import shutil

import pytest

from tests.released.workspace import AGENT, FORMATS, unpack

pytestmark = pytest.mark.parametrize("written", FORMATS, ids=lambda path: path.name)


def test_it_opens_and_goes_on(bare, written):
    ids = unpack(bare, written)
    states = bare.states()
    assert {title: states[name] for title, name in ids.items()} == {
        "landed": "done",
        "unlanded": "partial",
        "done": "done",
        "failed": "failed",
        "discussed": "done",
        "waiting": "waiting",
        "interrupted": "running",
        "queued": "queued",
    }
    assert bare.json("discuss", "status", ids["discussed"], "--json")["decision"] == "REST"
    assert "+landed" in bare("diff", ids["landed"]).stdout
    assert "+unlanded" in bare("diff", ids["unlanded"]).stdout
    assert "+done" in bare("diff", ids["done"]).stdout
    assert "Which database?" in bare.request()["message"]

    bare("answer", ids["waiting"], "reply", "SQLite")
    bare("retry", ids["unlanded"])
    bare("run")
    bare("retry", ids["failed"])
    bare("run")

    assert set(bare.states().values()) == {"done"}
    assert (bare.root / "interrupted.txt").read_text() == "half\nwhole\n"
    assert (bare.root / "done.txt").read_text() == "done\n"
    assert bare.git("show", "HEAD:unlanded.txt") == "unlanded\nwhole\n"
    assert any("left changes in: `interrupted.txt`" in prompt for prompt in bare.prompts())
    assert any("SQLite" in prompt for prompt in bare.prompts())
    old_journal = (written / "project/workspace/journal.jsonl").read_text()
    assert bare.read("journal.jsonl").startswith(old_journal)


def test_the_released_templates_still_work_as_overrides(project, written):
    shutil.copytree(written / "templates", project.ws / "templates")
    use_two_agents(project)
    project.add("second try", "--check", 'test "$LAYERED_ATTEMPT" = 2', "--criterion", "neat")
    project.add("panel", "--agents", "a,b", "--type", "verify")
    project.add("talk", "--type", "discussion")
    project("run", "Finish")
    assert list(project.states().values()) == ["done"] * 3
    assert "A check failed" in "".join(project.prompts())

    by_chat = project.add("by chat", "--check", "test -f made")
    assert by_chat in project("handoff", "--inline").stdout
    assert "A check failed" in project("collect", input="Status: done", code=1).stdout
    project.write("made", "x")
    assert "✅" in project("collect", input="Status: done").stdout
    assert by_chat in project("brief").stdout
    report = project("report")
    assert (by_chat in report.stdout, report.stderr) == (True, "")


def use_two_agents(project):
    project.agent(AGENT, "a")
    project.agent(AGENT, "b")
    project.configure(reviewer="b")
