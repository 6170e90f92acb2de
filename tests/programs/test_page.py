"""The guardian's page, in the system's Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.end_to_end.test_discussion import reply, says
from tests.support.project import wait_for
from tests.support.real_clis import require
from tests.support.server import TOKEN

HOSTILE = "<script>window.hit=1</script><img src=/hit onerror=window.hit=1> ![x](/hit)"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        program = require(
            shutil.which("chromium") or shutil.which("chromium-browser"),
            "Chromium is not installed",
        )
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        opened, errors = browser.new_page(locale="en"), []
        opened.on("pageerror", lambda error: errors.append(str(error)))
        yield opened
        browser.close()
        assert errors == []


def test_add_watch_approve_and_read(project, server, page):
    project.agent(
        f"layered ask 'Run {HOSTILE}?' --option allow --option deny > work.txt; echo '{HOSTILE}'; echo Status: done"
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    answer = page.goto(f"{server.start().url}/#token={TOKEN}")
    assert "default-src 'none'" in answer.headers["content-security-policy"]

    page.get_by_label("Task", exact=True).fill("# Task: Greet\nPriority: P9\n")
    expect(page.get_by_text("2: unknown priority 'P9'")).to_be_visible()
    page.get_by_label("Task", exact=True).fill(
        "# Task: Greet\n## Criteria\n- [ ] `$ grep allow work.txt`\n"
    )
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".urgent")).to_contain_text("$ grep allow work.txt")
    page.get_by_role("button", name="approve").click()
    expect(page.locator("progress")).to_be_visible()
    page.get_by_role("button", name="allow").press("Enter")
    expect(page.locator("header")).to_contain_text("1 done")
    page.get_by_role("link", name="Greet").click()

    expect(page.locator("main")).to_contain_text("exit 0: allow")
    expect(page.get_by_role("log")).to_contain_text(HOSTILE)
    expect(page.locator(".added").last).to_have_text("+allow")
    assert page.evaluate("[window.hit, document.images.length]") == [None, 0]
    assert all(url.startswith(server.url) and "/hit" not in url for url in fetched)
    assert TOKEN not in page.url

    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("button", name="中文").click()
    expect(page.locator("main")).to_contain_text("验收证据")
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    server.process.kill()
    expect(page.get_by_role("status")).to_have_text("正在重连")
    server.start()
    expect(page.get_by_role("status")).to_have_text("已连接")


def test_a_follow_up_on_the_page_takes_a_stalled_discussion_further(project, server, page):
    project.agent(says(reply("REST", confidence=0.9), reply("REST", "agree")), "alpha")
    project.agent(
        f"""case "$PROMPT" in *caching*) echo '{reply("REST", "agree")}';; *) echo '{reply("gRPC")}';; esac""",
        "beta",
    )
    task = project.add("Which API?", "--type", "discussion")
    page.goto(f"{server.start().url}/#token={TOKEN}")
    project.request()

    page.locator("a[href^='#/discussion/']").click()
    page.get_by_label("Follow-up").fill("What about caching?")
    page.keyboard.press("Enter")

    expect(page.locator(".bubble").last).to_contain_text("Decision: REST")
    wait_for(lambda: project.states()[task] == "done")
