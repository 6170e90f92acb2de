"""Every view tells one story of a task, and git agrees with it."""

import time

from tests.end_to_end.test_planning import MET, planner, task
from tests.support.repository import SAY_DONE, commit_file, files_on, problems, run_while

WORKER = r"""
echo x >> $NOTES/calls
case $(wc -l < $NOTES/calls) in
1) echo 'def test_b(): assert 1 + 1 == 2' > test_a.py
   printf 'Status: done\nCommit subject: Drop the old format\n\n## Summary\nWrote the exporter.\n\n'
   printf '## Problems found\n| Problem | Severity | Advice |\n|---|---|---|\n'
   printf '| Old files no longer load | high | Migrate them |\n\n## Next steps\n- Lesson: use tabs\n';;
2) touch made; sed -i 's/one/ONE/' shared.txt
   touch $NOTES/paused; until test -f $NOTES/go; do sleep 0.02; done
   printf 'Made the missing file.\n\nStatus: done\n';;
3) sed -i 's/uno/ONE/' shared.txt; printf 'Re-added my change to shared.txt.\n\nStatus: done\n';;
*) sed -i 's/nine/NINE/' shared.txt; printf 'Renamed the last line.\n\nStatus: partial\n';;
esac
"""
LINES = "one two three four five six seven eight nine\n".replace(" ", "\n")


def views(project, server, name):
    page = server(f"/view/tasks/{name}")
    return {
        "show": project("show", name).stdout,
        "report": project("report").stdout,
        "pr": project("pr", "--dry-run").stdout,
        "page": str(page["result"]),
    }


def states(project, server, name):
    """What each view says of the task, and whether all name one next step."""
    status, home = project.json("status", "--json"), server("/view/home")
    assert (status["next"], status["standing"]) == tuple(
        home["headline"][key] for key in ("next", "text")
    )
    assert status["next"] in project("report").stdout
    (row,) = (row for row in status["recent"] if row["id"] == name)
    line, shown = server(f"/view/tasks/{name}")["line"], project.json("show", name, "--json")
    assert row["state"] == line["state"] == shown["state"]
    assert (server(f"/tasks/{name}")["status"] == "completed") == (row["state"] == "done")
    return row["state"], status["next"]


def test_a_retry_a_conflict_a_send_back_an_accept_and_an_undo(project, server):
    commit_file(project, "shared.txt", LINES)
    commit_file(
        project, "test_a.py", "import os\n\n\ndef test_a(): assert not os.path.exists('made')\n"
    )
    project.agent(WORKER)
    checks = "--check", "test -f made", "--check", "python -m pytest -q -p no:cacheprovider"
    name = project.add("Export", *checks, "--tests", "may-change")

    def change_the_branch(old, new):
        project.git("switch", "-q", "night")
        commit_file(project, "shared.txt", project.git("show", ":shared.txt").replace(old, new))
        project.git("switch", "-q", "main")

    run_while(project, lambda: change_the_branch("one", "uno"), "--branch", "night")
    server.start("--branch", "night")
    assert states(project, server, name) == ("done", "layered review")
    assert project.git("log", "-1", "--format=%s", "night") == "Drop the old format\n"
    for view, text in views(project, server, name).items():
        for told in "Wrote the exporter", "Old files no longer load", "test_a":
            assert told in text, (view, told)
    assert "Re-added" not in project("pr", "--dry-run").stdout
    assert project.result(name)["suggestions"] == ["Lesson: use tabs"]

    change_the_branch("five", "cinco")
    project("redo", name, "rename the last line too")
    project.wait_until_settled(2)
    assert states(project, server, name) == ("partial", "layered review")
    assert problems(project, name).startswith("The agent says: Renamed the last line.")
    assert "NINE" not in project.git("show", "night:shared.txt")
    assert "Included only as it was before it was sent back" in project("pr", "--dry-run").stdout
    assert "sent back has landed" in project("show", name).stdout
    assert "sent back has landed" in project("report").stdout
    files = server(f"/view/tasks/{name}/diff")["files"]
    assert [file["path"] for file in files] == ["made", "shared.txt", "test_a.py"]
    assert [row[2] for row in files[1]["rows"] if row[0] == "+"] == [1, 9]

    project("accept", name[-2:])
    assert states(project, server, name) == ("done", "layered pr")
    assert "NINE" in project.git("show", "night:shared.txt")
    assert project.git("log", "-1", "--format=%s", "night") != "Drop the old format\n"
    for view, text in views(project, server, name).items():
        assert ("has not landed" in text, "test_a" in text) == (False, True), view
    for commit in project.git("rev-list", "night", "--grep", name).split():
        assert commit[:10] in project("report").stdout
    assert "failed:" not in project("pr", "--dry-run").stdout

    project("undo", name)
    state, step = states(project, server, name)
    assert (state, step == "layered pr") == ("undone", False)
    assert "made" not in files_on(project, "night")
    assert "Not included: **Export** (undone)" in project("pr", "--dry-run").stdout


def test_a_send_back_for_the_docs_keeps_the_proof(project):
    commit_file(project, "test_a.py", "def test_a():\n    import made\n")
    project.agent("test -f made.py && echo Docs > docs.md; echo 'A = 1' > made.py" + SAY_DONE)
    name = project.add("Make it", "--check", "python -B -m pytest -q -p no:cacheprovider")
    project("run", "--branch", "night")
    project("redo", name, "document it")
    project("run", "--branch", "night")
    assert "docs.md" in files_on(project, "night")
    shown = project.json("show", name, "--json")
    assert (shown["assurance"], shown["proof"]) == ("checked", "proven")


def test_what_an_undo_breaks_stays_red_until_it_is_mended(project):
    project.agent('touch "$(echo $LAYERED_TASK_ID | tail -c 2)"; echo Status: done')
    first = project.add("First", "--check", "test -f 1")
    second = project.add("Second", "--check", "test -f 1 -a -f 2", "--after", first[-2:])
    project("run")
    project("keep", second)
    assert project.json("undo", first, "--json")["broken"] == [second]
    for command in "status", "report", "review":
        assert "broken by an undo" in project(command).stdout
    project.write("1", "")
    project("run")
    assert "an undo" not in project("status").stdout


def test_a_failure_leads_with_its_cause(project):
    project.agent()
    name = project.add("Work", "--check", "no-such-program", "--attempts", "1")
    project("run", code=1)
    assert "command not found" in project.journal("settled")[0]["output"]
    assert project.result(name)["options"]["reason"] == "check_failed"


def test_a_new_goal_withdraws_the_old_plan_and_a_caveat_is_worth_a_look(project):
    planner(project, task("csv") + "Goals: open", f"Windows was not tried.\n{MET}")
    project("run", "Old", "--confirm", code=3)
    assert "is withdrawn with it" in project("run", "New").stderr
    assert list(project.states().values()) == ["cancelled"]
    assert "The planner ends with: Windows was not tried." in project("report").stdout


def test_the_clock_stands_while_an_agent_waits_for_an_answer(project, server):
    project.agent("layered ask 'Which?' > work.txt; echo Status: done")
    project.add()
    server.start()
    project.request()
    before = server("/view/home")["budget"]["spent"]["time"]
    time.sleep(0.2)
    assert server("/view/home")["budget"]["spent"]["time"] == before
    project("answer", "1", "this one")
    project.wait_until_settled()
    assert server("/view/home")["budget"]["spent"]["time"] > before


def test_a_running_task_shows_its_files_and_a_note_reaches_the_panel(project):
    waits = "touch $NOTES/paused; until test -f $NOTES/go; do sleep 0.02; done"
    project.agent(f"echo so far > work.txt; {waits}; echo Status: done")
    name = project.add()
    seen = []
    run_while(project, lambda: seen.append(project("diff", name).stdout))
    assert "+so far" in seen[0]

    for agent in "mine", "other":
        project.agent("printf '## Summary\\nFine.\\n'", agent)
    panel = project.add("Look", "--type", "verify", "--agents", "mine,other")
    project("tell", panel, "mind the locks")
    project("run")
    assert ["mind the locks" in prompt for prompt in project.prompts()[1:]] == [True, True]
