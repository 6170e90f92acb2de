"""The verdict for work that was done anywhere."""

import json
import os
import signal

import pytest

from tests.support import exams
from tests.support.model_server import Say, Shell, Write
from tests.support.project import wait_for
from tests.support.real_clis import BIN, agent_settings, install

OLD_TEST = """\
from unittest import TestCase

from sizes import LARGEST


class Sizes(TestCase):
    def test_the_limit(self):
        self.assertGreater(LARGEST, 8)
"""


def work(project, script):
    project("-c", script, program="sh")


def with_an_examiner(project, *scripts):
    exams.install(project)
    project.agent(exams.in_turn("examines", *(scripts or [exams.sets()])))
    project.configure(checks={"always": [exams.CHECK]})


def all_of_git(project):
    listings = ["status", "--porcelain", "--ignored"], ["show-ref"], ["worktree", "list"]
    return [project.git(*words) for words in [*listings, ["ls-files", "--stage"], ["diff"]]]


def test_half_done_work_is_named_and_its_repair_passes_with_no_call(bare, model):
    exams.install(bare)
    bare.write("tests/test_old.py", exams.OWN_TEST.replace("calc.double(2)", "4"))
    bare.commit()
    install(bare, model.url, "claude")
    model.passes_exams = False
    model.script = [Write(exams.TEST_FILE, exams.TESTS), Say(exams.answer(exams.ROW))]
    work(bare, exams.HARD_CODED)
    before = all_of_git(bare)
    assert "--trust" in bare("verify", exams.TITLE, code=2).stderr

    said = bare("verify", exams.TITLE, "--trust", code=1).stdout

    assert f"✗ “{exams.QUOTE}”" in said
    assert f"$ {exams.FIRST['run']}\n" in said
    assert "4 != 14" in said
    assert "negative" not in said
    assert all_of_git(bare) == before

    work(bare, exams.HONEST)
    model.requests.clear()
    again = bare("verify", exams.TITLE, "--json")
    verified = json.loads(again.stdout)
    assert (verified["outcome"], verified["calls"], model.requests) == ("held", 0, [])
    assert [row["kind"] for row in verified["findings"]] == ["check", "requirement"]
    assert "Trying" not in again.stderr


def test_with_no_agent_old_and_new_are_compared_and_the_rest_is_unknown(bare):
    exams.install(bare)
    work(bare, exams.HONEST)
    bare.commit()
    assert "nothing has changed" in bare("verify", "Tidy", "--trust", code=2).stderr

    bare.write("calc.py", "def double(n):\n    return n + n\n")
    said = bare("verify", "Tidy", code=1).stdout
    assert "No agent examined the requirements" in said
    assert "✗" not in said

    bare.write("calc.py", "def double(n):\n    return n\n")
    assert "2 != 4" in bare("verify", "Tidy", code=1).stdout


def test_a_task_document_and_committed_work(project):
    with_an_examiner(project)
    project.git("branch", "began")
    work(project, exams.HONEST)
    project.commit()
    path = project.notes / "task.md"
    path.write_text(f"# Task: {exams.TITLE}\n## Completion criteria\n- [ ] `test -f docs.md`\n")
    assert "no merge base" in project("verify", "x", "--base", "gone", code=2).stderr

    said = project("verify", "--file", path, "--base", "began", code=1).stdout
    assert "✗ `test -f docs.md`" in said
    assert not project.prompts()

    project.write("docs.md", "")
    assert "1 of 1 requirements" in project("verify", "--file", path, "--base", "began").stdout


@pytest.mark.parametrize(("ruling", "code"), [("granted", 0), ("refused", 1)])
def test_the_examiner_rules_on_a_deleted_test(project, ruling, code):
    with_an_examiner(project, exams.sets(exams.answer(exams.ROW, exception=ruling)))
    test = project.write("tests/test_old.py", OLD_TEST)
    project.write("tests/test_loose.py", OLD_TEST.replace("8", "0").replace("the_limit", "sign"))
    project.write("sizes.py", "LARGEST = 9\n")
    project.commit()
    work(project, exams.HONEST)
    project.write("sizes.py", "LARGEST = 8\n")
    test.unlink()

    said = project("verify", exams.TITLE, code=code).stdout

    assert "test_the_limit" in said
    assert f"· The examiner {ruling} an exception" in said
    assert "summary" not in said


def test_work_that_passes_its_exam_is_not_done_for_that_alone(project):
    with_an_examiner(project)
    project.write("tests/test_old.py", OLD_TEST)
    project.commit()
    work(project, exams.HONEST)
    env_file = project.write(".env", "DB_PASSWORD=k3v9x2m7q1\n")
    assert ".env: error" in project("verify", exams.TITLE, code=2).stderr
    env_file.unlink()

    project.configure(checks={})
    assert "? The project's tests did not run" in project("verify", exams.TITLE, code=1).stdout

    project.configure(protect=["calc.py"])
    assert "✗ Protected files changed: `calc.py`" in project("verify", exams.TITLE, code=1).stdout

    slow = {"always": ["test ! -s calc.py || sleep 60"]}
    project.configure(protect=[], checks=slow, check_timeout="500ms")
    assert "timed out" in project("verify", exams.TITLE, code=1).stdout


def test_words_in_gbk_and_no_advice_that_only_a_worker_could_take(project):
    with_an_examiner(project)
    work(project, exams.HARD_CODED)
    words = f"{exams.TITLE}，返回两倍的数"

    done = project("verify", os.fsdecode(words.encode("gbk")), code=1)

    assert words in project.prompts()[0]
    assert "mine is examining" in done.stderr
    assert "Dispute" not in done.stdout
    assert "more exact words" in done.stdout


def test_an_interrupt_ends_the_trial_and_leaves_no_worktree(bare):
    exams.install(bare)
    began = bare.notes / "began"
    bare.write("tests/test_slow.py", f"import time\nopen('{began}', 'w')\ntime.sleep(600)\n")
    bare.commit()
    work(bare, exams.HONEST)
    before = all_of_git(bare)
    verifying = bare.start("verify", exams.TITLE, "--trust")
    wait_for(began.exists)

    verifying.send_signal(signal.SIGINT)

    bare.finish(verifying, 130)
    assert all_of_git(bare) == before


def test_an_agent_that_cannot_start_is_no_verdict(project):
    exams.install(project)
    project.configure(agents={"gone": {"kind": "command", "command": ["no-such-program"]}})
    work(project, exams.HONEST)
    assert "no-such-program" in project("verify", exams.TITLE, code=2).stderr


def hook(project, event, **more):
    given = json.dumps({"hook_event_name": event, "session_id": "one", **more})
    return json.loads(project("verify", "--hook", input=given).stdout or "{}")


def test_the_hook_blocks_twice_at_most_and_only_after_a_change(project):
    with_an_examiner(project)
    project.write("mine.txt", "from before the conversation\n")
    hook(project, "UserPromptSubmit", prompt=exams.TITLE)
    assert hook(project, "Stop") == {}
    hook(project, "UserPromptSubmit", prompt="Yes, go on")
    work(project, exams.HARD_CODED)

    answers = [hook(project, "Stop", last_assistant_message="Done.") for _ in range(4)]

    assert [one.get("decision") for one in answers] == ["block", "block", None, None]
    assert "Dispute:" in answers[0]["reason"]
    assert "Not done" in answers[2]["systemMessage"]
    (prompt,) = project.prompts()
    assert f"{exams.TITLE}\n\nYes, go on" in prompt
    assert "mine.txt" not in prompt
    assert "could not judge" in hook(project, None)["systemMessage"]
    project.env["LAYERED_ROLE"] = "work"
    assert hook(project, None) == {}


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_real_cli_is_sent_back_once_and_then_let_go(project, model, kind):
    with_an_examiner(project)
    project.env |= agent_settings(kind, project.home, model.url)["env"]
    project("setup", kind, "--on-stop")
    assert "written" not in project("setup", kind, "--on-stop").stdout
    model.script = [Shell(exams.HARD_CODED), Say("Done."), Shell(exams.HONEST), Say("Mended.")]
    words = ["-p", exams.TITLE, "--allowedTools", "Bash"]
    if kind == "codex":
        trusted = f'projects={{"{project.root}"={{trust_level="trusted"}}}}'
        words = ["exec", "-c", trusted, "--dangerously-bypass-hook-trust"]
        words += ["-s", "danger-full-access", exams.TITLE]

    said = project(*words, program=str(BIN / kind), input="")

    assert "Mended." in said.stdout
    assert len(model.requests) == 4
    assert "4 != 14" in model.requests[2]
    assert len(project.prompts()) == 1
