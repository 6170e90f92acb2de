"""The page in Chromium, with 10,000 ended tasks and with 100.

Their history is written straight to the journal. Home is usable when its list of tasks shows,
timed from the request for the page in a new browser context. An update is one request for home's
data after a task was added, timed in the browser. The log is scrolled a screen each frame.
"""

import json
from contextlib import ExitStack
from statistics import median

from bench.harness import Figure, in_turns, ms, scratch, timed
from layered.state.lines import Added, Settled
from layered.store.workspace import Workspace
from tests.support.browser import window
from tests.support.project import Project
from tests.support.server import TOKEN, Server

MANY, FEW, LOG_LINES = 10_000, 100, 20_000
UPDATE = """async () => {
    const { get } = await import("/page/api.js");
    const start = performance.now();
    await get("/view/home");
    return (performance.now() - start) / 1000;
}"""
SCROLL = """async () => {
    const log = document.querySelector(".log"), times = [];
    for (let frame = 0; frame < 300; frame++) {
        log.scrollTop += log.clientHeight;
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, at) => (time - times[at]) / 1000).sort((a, b) => a - b)[284];
}"""


def with_history(project: Project, count: int) -> Server:
    ws = Workspace(project.ws)
    for number in range(count):
        name, has_failed = f"old-{number}", number % 20 == 19
        ending = {"status": "done", "assurance": "checked", "proof": "proven"}
        if has_failed:
            ending = {"status": "failed", "output": "A check failed"}
        added = Added(task=name, title=f"Task number {number}", digest="", source="command")
        ws.record(added, Settled(task=name, **ending), durable=False)
    ws.journal.save_index()
    project("pause")
    return Server(project).start()


def measure() -> list[Figure]:
    with ExitStack() as stack:
        old, young = (with_history(stack.enter_context(scratch()), n) for n in (MANY, FEW))
        browser = stack.enter_context(window()).browser
        pages = {}

        def open_home(server: Server) -> float:
            if server in pages:
                pages[server].context.close()
            page = pages[server] = browser.new_page()
            return timed(
                lambda: (
                    page.goto(f"{server.url}/#token={TOKEN}"),
                    page.wait_for_selector(".tasks li"),
                )
            )

        def update_s(server: Server) -> float:
            server.create()
            return pages[server].evaluate(UPDATE)

        old("/requests")  # The server has started.
        open_home(young)  # The browser's own start is not the page's.
        first = open_home(old)
        later = median(open_home(old) for _ in range(5))
        many, few = in_turns(lambda: update_s(old), lambda: update_s(young), rounds=25)

        name = young.create()
        line = {"type": "progress", "kind": "text", "agent": "a", "ts": "2026-01-05T00:00:00Z"}
        with (young.project.ws / "tasks" / name / "events.jsonl").open("a") as events:
            for number in range(LOG_LINES):
                events.write(json.dumps(line | {"text": f"    line {number} " * 5}) + "\n")
        pages[young].goto(f"{young.url}/#/task/{name}/log")
        pages[young].wait_for_selector(".entry")
        frame = pages[young].evaluate(SCROLL)
    return [
        Figure(f"Home is usable, {MANY:,} tasks, the first time", ms(first), "1 s", first, 1),
        Figure("The same, after that", ms(later), "1 s", later, 1),
        Figure(f"An update, {MANY:,} tasks", ms(many), f"{FEW} tasks, {ms(few)}", many / few, 1.5),
        Figure(
            f"A frame of a {LOG_LINES:,}-line log, 95th percentile",
            ms(frame),
            "30 a second",
            frame * 30,
            1,
        ),
    ]
