"""Draws docs/page.png: home, after the tests' messy night."""

from pathlib import Path

from bench.harness import scratch
from tests.support.browser import window
from tests.support.messy_night import messy_night
from tests.support.server import TOKEN, Server


def main() -> None:
    with scratch() as project, window(viewport={"width": 1280, "height": 1130}) as context:
        messy_night(project)
        server = Server(project).start("--branch", "night")
        page = context.new_page()
        page.goto(f"{server.url}/#token={TOKEN}")
        page.wait_for_selector(".request")
        page.screenshot(path=Path(__file__).parents[1] / "docs/page.png")
