"""The MCP server through the SDK's own client, and through a real CLI after `setup`."""

import asyncio
import json
import tomllib

import mcp
import pytest

from tests.end_to_end.test_discussion import reply, says
from tests.support.model_server import Say, Tool
from tests.support.real_clis import BIN, agent_settings


def test_every_tool(project):
    project.agent(says(reply("REST")), "alpha")
    server = mcp.StdioServerParameters(
        command=str(project.bin / "layered"), args=["mcp"], env=project.env, cwd=project.root
    )
    used = set()

    async def session():
        async with mcp.Client(server) as client:

            async def call(name, /, fails=False, **arguments):
                used.add(name)
                result = await client.call_tool(name, arguments)
                assert bool(result.is_error) == fails, result.content[0].text
                return result.content[0].text

            assert "document:2: error" in await call(
                "add_task", True, document="# Task: x\nPriority: P9"
            )
            document = "# Task: Count\n## Criteria\n- [ ] `$ test -f n`"
            (task,) = json.loads(await call("add_task", document=document))["ids"]
            assert task in await call("read_state")
            assert "request must be answered" in await call("next_task", True)
            project("answer", "R-1", "approve")
            assert "# Task: Count" in await call("next_task")
            assert "cannot write files" not in await call("next_task")
            change = "File: n\n```\n1\n```\nStatus: done"
            assert "no attempt spent" in await call("submit_result", True, report=change)
            assert "no status" in await call("submit_result", True, report="All good")
            assert "A check failed" in await call("submit_result", report="Status: done")
            project.write("n", "1")
            report = "By the way.\n\n# Task result: Count\nStatus: done\n## Summary\nCounted."
            said = await call("submit_result", report=report)
            assert ("✅" in said, "Left out, line 1: By the way." in said) == (True, True)
            assert json.loads(await call("read_state", task_id=task))["state"] == "done"

            assert "still running" in await call("verify", asked="Count", wait_s=0)
            assert "Not known to be done" in await call("verify", asked="Count")

            assert json.loads(await call("ask_guardian", question="Ship?"))["answer"] is None
            project("answer", "R-2", "Tomorrow")
            assert json.loads(await call("ask_guardian", request_id="R-2"))["text"] == "Tomorrow"

            name = json.loads(
                await call(
                    "start_discussion", topic="API?", participants=["me", "alpha"], run=["alpha"]
                )
            )["id"]
            assert name in await call("read_discussion")
            assert "round 1" in await call("wait_discussion", discussion_id=name, name="me")
            mine = {
                "position": "REST",
                "opinion": "neutral",
                "confidence": 0.5,
                "reasons": "Plain.",
            }
            await call("answer_discussion", discussion_id=name, name="me", **mine)
            assert '"REST"' in await call("wait_discussion", discussion_id=name, name="me")

            return (await client.list_tools()).tools

    tools = asyncio.run(session())
    assert used == {tool.name for tool in tools}
    assert len(tools) <= 12
    assert len(json.dumps([tool.model_dump(exclude_none=True) for tool in tools])) < 8000


def test_the_real_claude_calls_a_tool_after_setup(project, model):
    project.env |= agent_settings("claude", project.home, model.url)["env"]
    model.script = [
        Tool("mcp__layered__add_task", {"document": "# Task: From Claude"}),
        Say("Queued."),
    ]
    project("setup", "claude")

    project(
        "-p",
        "/layered-strategist go",
        "--allowedTools",
        "mcp__layered",
        program=str(BIN / "claude"),
    )

    assert "You hold the plan" in model.requests[0]
    assert project.json("list", "--json")[0]["title"] == "From Claude"


@pytest.mark.parametrize(
    ("agent", "name", "before", "load", "key"),
    [
        (
            "claude",
            ".mcp.json",
            '{"mcpServers": {"mine": {"command": "x"}}}',
            json.loads,
            "mcpServers",
        ),
        (
            "codex",
            ".codex/config.toml",
            '# keep me\n[mcp_servers.mine]\ncommand = "x"\n',
            tomllib.loads,
            "mcp_servers",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            '{"mcpServers": {"mine": {"command": "x"}}}',
            json.loads,
            "mcpServers",
        ),
    ],
)
def test_setup_keeps_what_is_there(project, agent, name, before, load, key):
    path = project.write(name, before)
    own = [
        project.write(f"{folder}/skills/discuss/SKILL.md", "mine\n")
        for folder in (".claude", ".agents")
    ]

    project("setup", agent)

    assert "written" not in project("setup", agent).stdout
    servers = load(path.read_text())[key]
    assert (servers["mine"], servers["layered"]["args"]) == ({"command": "x"}, ["mcp"])
    assert ("# keep me" in path.read_text()) == (agent == "codex")
    assert [file.read_text() for file in own] == ["mine\n"] * 2
    assert len(list(project.root.glob(".*/skills/layered-*/SKILL.md"))) == 3


def test_setup_leaves_a_file_that_it_cannot_read(project):
    path = project.write(".gemini/settings.json", "{\n// a comment\n}")

    assert ".gemini/settings.json:2" in project("setup", "gemini", code=1).stderr
    assert path.read_text() == "{\n// a comment\n}"
