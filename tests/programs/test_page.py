"""The guardian's page, in the system's Chromium."""

import json
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.end_to_end.test_discussion import reply, says
from tests.end_to_end.test_github import github  # noqa: F401
from tests.end_to_end.test_planning import ASKING, MET, planner, task
from tests.support import exams
from tests.support.browser import serious_faults, window
from tests.support.messy_night import messy_night
from tests.support.model_server import Fail, Say, Shell
from tests.support.project import DONE, wait_for
from tests.support.real_clis import agent_settings
from tests.support.server import TOKEN

HOSTILE = "<script>window.hit=1</script><img src=/hit onerror=window.hit=1> ![x](/hit) [y](javascript:hit=1)"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with window() as context:
        yield context.new_page()


def visit(page, server, *options):
    answer = page.goto(f"{server.start(*options).url}/#token={TOKEN}")
    expect(page.locator("h1")).to_be_visible()
    return answer


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def panel(page, name):
    return page.get_by_role("region", name=name)


def test_a_messy_night_is_explained_and_acted_on(project, server, page):
    ids = messy_night(project)
    project("pause")
    visit(page, server)
    expect(page.locator("h1")).to_have_text("Paused.")
    needs, tasks = panel(page, "Needs you"), panel(page, "Tasks")
    expect(needs.locator("li.card")).to_have_count(7)
    for reason in "tests were weakened", "network timeout", "The agent says", "It waits for":
        expect(needs).to_contain_text(reason)
    expect(needs).not_to_contain_text("Speed up")
    expect(panel(page, "Spend")).to_contain_text("2 / 80")
    expect(panel(page, "Timeline").locator("time").first).to_have_text(re.compile(r"\d\d:\d\d"))

    button(tasks, "Next").click()
    expect(tasks).to_contain_text("16–30 of 40")
    button(tasks, "1 replaced").click()
    expect(tasks.get_by_role("listitem")).to_have_text([re.compile("Speed up.*replaced by")])
    button(tasks, "1 replaced").click()
    page.keyboard.press("/")
    page.keyboard.type("export tags")
    expect(tasks.get_by_role("listitem")).to_have_count(1)

    panel(page, "Dependencies").get_by_role("link", name="Import the exchange").click()
    expect(page.locator(".line")).to_have_count(0)
    for left in 6001, 4001, 2001, 1:
        button(page, f"Show more ({left} lines are folded)").click()
    expect(page.locator(".line").last).to_contain_text("rate 6000")
    page.get_by_role("link", name="Log").click()
    expect(page.get_by_role("log")).to_contain_text("row 1500")
    page.get_by_role("log").press("Home")
    expect(page.get_by_role("log")).to_contain_text("coder    row 2", use_inner_text=False)
    button(page, "To the end").click()
    expect(page.get_by_role("log")).to_contain_text(re.compile("lines left out.*row 1500.*Status"))

    page.goto(f"{server.url}/#/task/{ids['years']}/attempts")
    first = panel(page, "Attempt 1")
    expect(first).to_contain_text("assert 3999 == 1999")
    first.get_by_text("Its change").click()
    expect(first.locator(".added").first).to_contain_text("2000 + int(text)")
    page.get_by_role("link", name="Review").click()
    expect(panel(page, "Evidence").locator("li.test", has_text="red → green")).to_have_count(2)
    expect(page.locator(".files li").last).to_have_text("test_dates.pytest")
    page.get_by_role("button", name="7", exact=True).click()
    page.keyboard.type("name the 2000")
    button(page, "Send back (1)").click()
    page.get_by_label("What should change?").press("Enter")
    wait_for(lambda: project.journal("told"))
    assert project.journal("told")[0]["text"] == "dates.py:7: name the 2000"

    expect(page.get_by_label("Tell the agent")).to_be_visible()
    page.keyboard.press("n")
    expect(page.locator("h1")).to_contain_text("Fix leap years")
    for title in "Upgrade the chart", "Translate", "Review the date":
        page.keyboard.press("n")
        expect(page.locator("h1")).to_contain_text(title)
    page.goto(f"{server.url}/#/task/{ids['leap']}")
    expect(panel(page, "Evidence")).to_contain_text("weakenedtest_dates.test_a_century")
    button(page, "Accept").dblclick()
    assert project.journal("accepted") == []
    button(page.get_by_role("dialog"), "Accept").click()
    expect(panel(page, "History")).to_contain_text("accepted by the guardian")
    button(page, "Undo").click()
    page.get_by_label("Why?").fill("a cheat")
    button(page.get_by_role("dialog"), "Undo").click()
    expect(panel(page, "History")).to_contain_text("undone: a cheat")

    page.goto(f"{server.url}/#/task/{ids['collab']}")
    expect(panel(page, "Models").locator("summary")).to_have_text(
        [re.compile("coder done"), re.compile("critic failed.*quota")]
    )
    button(page, "Keep").click()
    wait_for(lambda: project.journal("kept"))

    views = ["", f"task/{ids['leap']}", f"task/{ids['slow']}/attempts", f"task/{ids['large']}/log"]
    for width, scheme in (1280, "light"), (360, "dark"):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        for view in [*views, f"discussion/{ids['discussion']}"]:
            page.goto("about:blank")
            page.goto(f"{server.url}/#/{view}")
            expect(page.locator("h1")).to_be_visible()
            assert (
                serious_faults(page),
                page.evaluate("document.documentElement.scrollWidth"),
            ) == ([], width)


def test_a_typed_task_runs_its_check_and_agent_text_brings_nothing(project, server, page):
    project.agent(
        f"echo '{HOSTILE}' > work.txt; echo '**Bold** {HOSTILE}'; echo; echo Status: done"
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    assert "default-src 'none'" in visit(page, server).headers["content-security-policy"]

    button(page, "Markdown").click()
    page.get_by_label("Task document").fill("# Task: Greet\n## Criteria\n- [ ] `npm test`\n")
    expect(page.get_by_text("is not marked as a check")).to_be_visible()
    button(page, "Form").click()
    page.get_by_label("What to do").fill("Greet")
    page.get_by_label("Check command").fill("grep script work.txt")
    button(page, "Add").dblclick()
    expect(button(page, "1 proven")).to_be_visible()
    assert (len(project.states()), project.journal("asked")) == (1, [])

    with page.context.expect_page() as opened:
        panel(page, "Tasks").get_by_role("link", name="Greet").click(modifiers=["Control"])
    tab = opened.value
    expect(panel(tab, "Result").locator("strong")).to_have_text("Bold")
    expect(tab.locator(".added")).to_contain_text(HOSTILE)
    assert tab.evaluate("[window.hit, document.images.length]") == [None, 0]
    assert tab.locator("a[href^=javascript]").count() == 0
    assert all(url.startswith(server.url) for url in fetched)
    assert TOKEN not in page.url


def test_a_double_click_never_answers_the_card_that_slides_under_it(project, server, page):
    for command in "ls", "rm -rf":
        project("ask", f"Run {command}?", "--option", "allow", "--option", "deny", "--no-wait")
    visit(page, server)
    place = button(page, "allow").first.bounding_box()
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    # The second click of a slow hand, as soon as the next card is there.
    page.evaluate("""async () => {
        while (document.querySelectorAll(".request").length > 1) await new Promise(requestAnimationFrame);
        document.querySelector(".request button").click();
    }""")
    expect(button(page, "allow")).to_be_enabled()
    assert [line["request"] for line in project.journal("answered")] == ["R-1"]


def test_typing_outlasts_updates_in_ten_tabs_and_in_chinese(project, server, page):
    project.configure(language="zh")
    project("pause")
    (
        project("ask", "Which one?", "--option", "allow", "--no-wait"),
        project("ask", "Why?", "--no-wait"),
    )
    page.set_viewport_size({"width": 1280, "height": 400})
    visit(page, server)
    tabs = [page.context.new_page() for _ in range(9)]
    for tab in tabs:
        tab.goto(server.url)
    page.bring_to_front()
    expect(button(page, "allow")).to_be_visible()

    reply_field = page.get_by_label("你的答复")
    reply_field.fill("因为。")
    reply_field.press("ArrowLeft")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send(
        "Input.imeSetComposition", {"text": "kuai", "selectionStart": 4, "selectionEnd": 4}
    )
    place = reply_field.bounding_box()
    project.add("新任务")
    for tab in page, *tabs:
        expect(panel(tab, "任务").first).to_be_attached()
        expect(tab.get_by_role("link", name="新任务")).to_be_attached()
    keyboard.send("Input.insertText", {"text": "快"})
    expect(reply_field).to_have_value("因为快。")
    assert reply_field.bounding_box() == place

    page.get_by_role("link", name="新任务").click()
    expect(page.locator("h1")).to_contain_text("新任务")
    page.go_back(), page.reload()
    button(page, "English").click()
    page.get_by_label("Your reply").press("Enter")
    assert wait_for(lambda: project.journal("answered"))[0]["text"] == "因为快。"

    server.process.kill()
    expect(page.get_by_role("status")).to_have_text("reconnecting")
    expect(page.locator("h1")).to_contain_text("does not answer")
    server.start()
    expect(page.get_by_role("status")).to_have_text("live")


def test_a_goal_is_started_stopped_by_its_budget_and_taken_further(project, server, page):
    planner(project, task("csv") + "Goals: open", MET, budget={"calls": 1})
    visit(page, server)
    button(page, "Pause").click()
    button(page, "Start a goal").click()
    page.get_by_label("What should exist").fill("Export")
    page.keyboard.press("Enter")
    button(page, "Resume").click()
    expect(page.locator("h1")).to_have_text("Stopped: the budget of 1 agent calls is spent.")
    button(page, "Raise the budget").click()
    page.get_by_role("dialog").get_by_label("Agent calls").fill("5")
    button(page, "Save").click()
    expect(page.locator("h1")).to_have_text("The goal is met.")
    expect(panel(page, "Spend")).to_contain_text("3 / 5")


def test_a_first_plan_is_a_card_and_another_option_plans_again(project, server, page):
    planner(project, ASKING, task("json") + "Goals: open", MET)
    visit(page, server)
    button(page, "Start a goal").click()
    page.get_by_label("What should exist").fill("Export")
    page.keyboard.press("Enter")
    expect(page.locator("li.request")).to_contain_text("Dates are in UTC")
    page.get_by_label("Which format?").select_option("JSON")
    button(page, "approve").click()
    expect(page.locator("h1")).to_have_text("The goal is met.")
    assert "Decided by the guardian: Which format? → JSON" in project.prompts()[0]


def test_the_pull_request_is_opened(project, server, page, github):  # noqa: F811
    visit(page, server)
    button(page, "Open the pull request").click()
    expect(page.get_by_role("dialog")).to_contain_text("Only claimed")
    button(page, "Push").click()
    expect(page.get_by_role("link", name="Pull request")).to_have_attribute(
        "href", re.compile("/pull/7")
    )


def test_a_real_clis_limit_permission_note_tool_lines_and_cost(project, server, page, model):
    claude = agent_settings("claude", project.home, model.url)
    claude["env"]["CLAUDE_CODE_OAUTH_TOKEN"] = claude["env"].pop("ANTHROPIC_API_KEY")
    claude["env"]["CLAUDE_CODE_MAX_RETRIES"] = "0"
    project.configure(agents={"claude": claude})
    said = {"status": "rejected", "reset": int(time.time()) + 3600}
    said["representative-claim"] = "five_hour"
    limit = {f"anthropic-ratelimit-unified-{name}": str(text) for name, text in said.items()}
    model.script = [Fail(429, headers=limit), Shell("touch made"), Say("Status: done")]
    name = project.add()
    visit(page, server)
    expect(page.locator(".headline")).to_contain_text("claude hit a limit, and rests until")
    button(page, "Try now").click()
    panel(page, "Under way").get_by_role("link").click()
    expect(panel(page, "Needs you")).to_contain_text("claude wants to run: touch made")
    page.get_by_label("Tell the agent").fill("be brief")
    page.keyboard.press("Enter")
    button(page, "allow").click()
    expect(panel(page, "Facts")).to_contain_text(re.compile(r"Reported cost\$0\.00\d\d"))
    expect(panel(page, "The task")).to_contain_text("arrivedbe brief")
    page.get_by_role("link", name="Log").click()
    expect(page.get_by_role("log")).to_contain_text("claude⚙ touch made")
    wait_for(lambda: project.states()[name] == "done")


def test_twenty_thousand_log_lines_put_only_a_screenful_in_the_document(project, server, page):
    project.agent(DONE)
    name = project.add()
    project("run")
    line = {"type": "progress", "kind": "text", "agent": "mine", "ts": "2026-01-05T00:00:00Z"}
    with (project.ws / "tasks" / name / "events.jsonl").open("a") as events:
        events.writelines(json.dumps(line | {"text": f"line {n}"}) + "\n" for n in range(20_000))
    visit(page, server)
    page.goto(f"{server.url}/#/task/{name}/log")
    page.get_by_role("log").press("End")
    expect(page.locator(".entry").last).to_contain_text("line 19999")
    assert page.locator(".entry").count() < 200


def test_a_follow_up_takes_a_stalled_discussion_further(project, server, page):
    project.agent(says(reply("REST", confidence=0.9), reply("REST", "agree")), "alpha")
    waits = "until test -f $NOTES/go; do sleep 0.05; done"
    project.agent(
        f"""case "$PROMPT" in *caching*) {waits}; echo '{reply("REST", "agree")}';; *) echo '{reply("gRPC")}';; esac""",
        "beta",
    )
    name = project.add("Which API?", "--type", "discussion")
    visit(page, server)
    project.request()

    panel(page, "Discussions").get_by_role("link").click()
    expect(button(page, "2. gRPC")).to_be_visible()
    expect(page.locator("main")).to_contain_text("Agrees with: REST")
    page.get_by_label("A question, a reason or a decision").fill("What about caching?")
    page.keyboard.press("Enter")
    expect(panel(page, "Participants")).to_contain_text("betaanswering")
    (project.notes / "go").touch()

    expect(page.locator(".decided")).to_have_text("Decision: REST")
    wait_for(lambda: project.states()[name] == "done")


def test_a_note_whose_task_ends_meanwhile_is_kept_and_presses_no_key(project, server, page):
    project.agent(
        f"case $LAYERED_TASK_ID in *2) until test -f $NOTES/go; do sleep 0.05; done;; esac; {DONE}"
    )
    project.add("Other")
    name = project.add("Slow")
    visit(page, server)
    page.goto(f"{server.url}/#/task/{name}")
    page.get_by_label("Tell the agent").press_sequentially("my note")
    (project.notes / "go").touch()
    while not button(page, "Send back (1)").count():
        page.keyboard.type(" ", delay=50)
    page.keyboard.type("and now")
    button(page, "Send back (1)").click()
    expect(page.get_by_role("dialog")).to_contain_text("Slow")
    expect(page.get_by_label("What should change?")).to_have_value(re.compile("^my note"))


def test_each_control_sends_what_it_shows(project, server, page):
    project.agent(
        "seq() { echo a; echo b; }; seq > $LAYERED_TASK_ID; touch also; echo Status: done"
    )
    project.configure(budget={"usd": 5, "time": "100s"})
    names = [project.add("A")]
    for title in "BC":
        names.append(project.add(title, "--after", names[-1]))
    project("run"), project("pause")
    names.append(project.add("D", "--after", names[-1]))
    project("ask", "**Why?**", "--no-wait")
    visit(page, server)

    page.get_by_text("More", exact=True).click()
    page.get_by_label("Priority").select_option("P0")
    page.get_by_label("What to do").fill("Urgent")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Priority")).to_have_value("P1")

    button(page, "Change the caps").click()
    page.get_by_role("dialog").get_by_label("Reported cost").fill("")
    page.get_by_role("dialog").get_by_label("Agent calls").fill("9")
    button(page, "Save").click()
    expect(panel(page, "Spend")).to_contain_text("3 / 9")
    caps = server("/view/home")["budget"]["caps"]
    assert caps == {"usd": None, "calls": 9, "tasks": None, "time": 100}

    expect(page.locator(".request strong")).to_have_text("Why?")
    page.get_by_label("Your reply").press("Enter")
    expect(page.locator("#notice")).to_be_visible()
    page.keyboard.type("one"), page.keyboard.press("Shift+Enter"), page.keyboard.type("two")
    button(page, "reply").click()
    assert wait_for(lambda: project.journal("answered"))[0]["text"] == "one\ntwo"
    expect(page.locator("#notice")).to_be_hidden()

    page.goto(f"{server.url}/#/task/{names[0]}")
    expect(page.locator("main")).to_contain_text("The run is paused")
    page.get_by_role("button", name="1", exact=True).click()
    page.keyboard.press("Shift+Tab"), page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="2", exact=True)).to_be_focused()
    page.mouse.click(1, 1), page.keyboard.press("j"), page.keyboard.press("j")
    expect(page.locator(".file > summary").last).to_be_focused()
    page.keyboard.press("d")
    expect(button(page, "Keep")).to_be_focused()

    button(page, "Undo").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Undoes: BUndoes: CCancels: D")
    dialog.get_by_label("also", exact=True).check()
    dialog.get_by_label("Also the tasks").check()
    button(dialog, "Undo").click()
    expect(page.locator("#notice")).to_contain_text(f"Cancelled: {names[3]}")
    assert [(project.root / name).exists() for name in ("also", names[2])] == [True, False]


SAVES_EVIDENCE = f"""
import os, pathlib

folder = pathlib.Path(os.environ["LAYERED_EVIDENCE"])
width = 2 if hasattr(calc, "double") else 1
(folder / "shot.gif").write_bytes(b"GIF89a%c\\0\\1\\0\\0\\0\\0,\\0\\0\\0\\0\\1\\0\\1\\0\\0\\2\\2D\\1\\0;" % width)
(folder / "page.html").write_text({HOSTILE!r})
(folder / "drawing.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg' onload='top.hit=1'/>")
(folder / "film.webm").write_bytes(bytes(5_000_001))
(folder / "link.txt").symlink_to(os.path.abspath("calc.py"))
"""


def test_what_an_exam_saves_is_kept_named_and_only_shown_or_downloaded(project, server, page):
    paper = exams.answer({"quote": exams.QUOTE, "tests": [exams.FIRST]})
    task = exams.set_up(project, [exams.HONEST], [exams.sets(paper, exams.TESTS + SAVES_EVIDENCE)])
    project("run", "--branch", "work")
    names = "drawing.svg", "page.html", "shot.gif"
    kept = [Path(path).name for path in project.json("show", task, "--json")["evidence"]]
    assert sorted(kept) == [f"{side}-{name}" for side in ("after", "before") for name in names]
    shown, proposed = project("show", task).stdout, project("pr", "--dry-run").stdout
    assert all(name in shown for name in kept)
    assert all(name in proposed for name in names)

    visit(page, server)
    page.goto(f"{server.url}/#/task/{task}")
    pictures = panel(page, "Before and after")
    for side, width in ("before", 1), ("after", 2):
        expect(pictures.get_by_alt_text(f"shot.gif, {side}")).to_have_js_property(
            "naturalWidth", width
        )
    for name in "after-drawing.svg", "after-page.html":
        with page.expect_download() as download:
            pictures.get_by_role("link", name=name).click()
        assert download.value.suggested_filename == name
    assert "<script>" in download.value.path().read_text()
    assert page.evaluate("window.hit") is None

    output = f"/api/v1/view/tasks/{task}/output?name=attempts/1/evidence/"
    answer = server.raw("GET", f"{output}after-page.html")
    assert (answer.status_code, answer.headers["content-type"]) == (200, "application/json")
    assert "<script>" not in answer.text
    assert server.raw("GET", f"{output}../../../../../layered.toml").status_code == 404
