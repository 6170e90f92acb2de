"""The system's Chromium, with axe-core."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.real_clis import require

AXE = Path(__file__).parents[2] / ".tools/page/node_modules/axe-core/axe.min.js"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def window(**options):
    """A browser's context. An error in any of its tabs is a failure."""
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "no Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        context, errors = browser.new_context(locale="en", **options), []
        context.on("weberror", lambda error: errors.append(str(error.error)))
        yield context
        browser.close()
    assert errors == []


def serious_faults(page):
    require(AXE.exists(), "axe-core is not installed: run `make page-tools`")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        (one["id"], one["nodes"][0]["html"])
        for one in found
        if one["impact"] in ("serious", "critical")
    ]
