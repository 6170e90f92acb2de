"""An MCP server with a `zhi` tool, built on the official SDK. Its window closes when told to."""

import json
import os
import sys
import time
from pathlib import Path

from mcp.server import MCPServer

NOTES = Path(os.environ["NOTES"])
server = MCPServer("window")


def show(**arguments):
    with (NOTES / "zhi").open("a") as calls:
        calls.write(json.dumps(arguments) + "\n")
    while not (NOTES / "click").exists():
        time.sleep(0.02)
    return (NOTES / "click").read_text()


def older(
    message: str,
    project_root_path: str,
    predefined_options: list[str] | None = None,
    is_markdown: bool = False,
) -> str:
    return show(
        text=message, folder=project_root_path, options=predefined_options, markdown=is_markdown
    )


def newer(
    brief: str, workspace: str, choices: list[str] | None = None, render_markdown: bool = False
) -> str:
    return show(text=brief, folder=workspace, options=choices, markdown=render_markdown)


server.tool(name="zhi")({"older": older, "newer": newer}[sys.argv[1]])
server.run()
