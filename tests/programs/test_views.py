"""One night, as the terminal, the report, the pull request and the page tell it."""

import re
import time

from playwright.sync_api import expect

from layered.state.lines import Rested
from layered.store.workspace import Workspace
from tests.programs.test_page import button, page, panel, visit  # noqa: F401
from tests.support import exams
from tests.support.repository import NAME

WORKS = """
case $name in
  Same) printf 'Exception: no-change - it is there\\nStatus: done\\n'; exit;;
  Climb) test "$STRONG" && touch Climb; touch tried;;
  *) touch $name;;
esac
echo "Made $name."; echo Status: done
"""


def examines():
    def met(name, **more):
        return exams.reads(name, **more)

    lost = {"quote": "Unsure", "tests": [{"name": "it", "run": "no-such-program"}]}
    cases = {
        "Object": met("Object", objections=[{"file": "Object", "text": "Nothing calls it"}]),
        "Unsure": exams.says(exams.answer(lost)),
        "Same": met("Same", exception="granted"),
    }
    rest = "".join(f"{name})\n{script};;\n" for name, script in cases.items())
    return f"{NAME}case $name in\n{rest}*) echo '{exams.answer({'quote': 'X', 'met': True, 'seen': 'so'})}' | sed s/X/$name/;;\nesac"


def the_night(project):
    project.agent(NAME + WORKS, "weak")
    project.agent(NAME + WORKS, "strong", env={"STRONG": "1"})
    project.agent(examines(), "judge")
    project.configure(
        agent="weak", escalate=["strong"], reviewer="judge", review="exam", attempts=1
    )
    project.commit()
    ids = {name: project.add(name) for name in ("Base", "Object", "Unsure", "Same")}
    ids["Climb"] = project.add("Climb", "--check", "test -f Climb -a -f Base")
    project("run", "--branch", "night", code=1)
    project("undo", ids["Base"], "not wanted")
    project.add("Later")
    Workspace(project.ws).record(Rested("weak", time.time() + 7200))
    return ids


def test_every_view_agrees_on_a_night(project, server, page):  # noqa: F811
    ids = the_night(project)
    visit(page, server)
    expect(panel(page, "Needs you")).to_contain_text("Unsure")
    views = {
        "status": project("status").stdout,
        "report": project("report").stdout,
        "pull request": project("pr", "--dry-run").stdout.replace("\u2060", ""),
        "page": page.locator("main").inner_text(),
    }
    facts = ["fails after an undo: test -f Climb", "An exception was granted", "Object", "Unsure"]
    for name, text in views.items():
        assert [fact for fact in facts if fact not in text] == [], name
        assert ("weak hit a limit" in text) == (name != "pull request"), name
        assert "Status: done" not in text, name
        assert text.index("Object") < text.rindex("Same"), name

    assert project.json("show", ids["Climb"], "--json")["agent"] == "strong"
    assert "finished by: strong" in views["report"]
    page.goto(f"{server.url}/#/task/{ids['Climb']}")
    expect(panel(page, "Facts")).to_contain_text(re.compile(r"Agent\s*strong"))
    expect(panel(page, "Result")).to_contain_text("fails after an undo")

    assert "Not passed" in project("show", ids["Object"]).stdout
    page.goto(f"{server.url}/#/task/{ids['Object']}")
    expect(panel(page, "Exam")).to_contain_text("It failed on an objection")
    button(page, "Leave as it is").click()
    expect(page.locator("h1")).not_to_contain_text("Object")
    page.goto(f"{server.url}/#/")
    expect(panel(page, "Needs you")).to_contain_text("Unsure")
    expect(panel(page, "Needs you")).not_to_contain_text("Object")


def test_the_controls(project, server, page):  # noqa: F811
    project.agent(
        "awk 'BEGIN { for (n = 0; n < 200; n++) print n }' | tee a > b; echo Status: done"
    )
    first, second = project.add("One"), project.add("Two", "--type", "verify", "--check", "true")
    project("run"), project("pause")
    visit(page, server)
    adding = panel(page, "Add a task")
    adding.get_by_text("More").click()
    adding.get_by_label("After these task IDs").fill("01，02")
    adding.get_by_label("What to do").fill("Three")
    adding.get_by_label("What to do").press("Enter")
    expect(panel(page, "Tasks")).to_contain_text("Three")
    assert project.json("list", "--json")[-1]["after"] == [first, second]

    page.goto(f"{server.url}/#/task/{first}")
    page.locator(".line button").first.click()
    page.keyboard.type("why")
    page.keyboard.press("Escape"), page.keyboard.press("j")
    expect(page.locator("details.file summary").last).to_be_focused()
    page.mouse.wheel(0, 3000)
    for __ in range(3):
        page.wait_for_timeout(450)
        assert page.locator(".toolbar [aria-disabled]").count() == 0
        page.mouse.wheel(0, -300)


def test_status_remembers_a_failure_after_many_tasks(project):
    project.agent()
    failed = project.add("Fail", "--check", "false", "--attempts", 1)
    plan = "".join(f"# Task: Look {n}\nType: verify\n## Criteria\n- `$ true`\n" for n in range(55))
    project("add", "--file", project.write(project.notes / "plan.md", plan))
    project("run", code=1)
    assert [row["id"] for row in project.json("status", "--json")["short"]] == [failed]
