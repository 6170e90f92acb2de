"""The language server, driven over stdio by pygls's own client."""

import asyncio

from lsprotocol import types
from pygls.lsp.client import LanguageClient


class Editor:
    def __init__(self, project):
        self.project, self.client = project, LanguageClient("test", "1")
        self.published = asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params.diagnostics)
        )

    async def __aenter__(self):
        await self.client.start_io(str(self.project.bin / "layered"), "lsp", env=self.project.env)
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        return self

    async def __aexit__(self, *error):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()

    async def open(self, text, name="current-task.md"):
        self.id = types.TextDocumentIdentifier((self.project.ws / name).as_uri())
        item = types.TextDocumentItem(self.id.uri, "markdown", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await asyncio.wait_for(self.published.get(), 30)

    async def change(self, text):
        version = types.VersionedTextDocumentIdentifier(2, self.id.uri)
        changes = [types.TextDocumentContentChangeWholeDocument(text)]
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(version, changes))
        return await asyncio.wait_for(self.published.get(), 30)

    async def complete(self, text, name="current-task.md"):
        await self.open(text, name)
        end = types.Position(
            text.count("\n"), len(text.rpartition("\n")[2].encode("utf-16-le")) // 2
        )
        items = await self.client.text_document_completion_async(
            types.CompletionParams(self.id, end)
        )
        return [applied(text, item.text_edit).rpartition("\n")[2] for item in items]


def applied(text, edit):
    lines, (start, end) = text.split("\n"), (edit.range.start, edit.range.end)
    before = lines[start.line].encode("utf-16-le")[: 2 * start.character].decode("utf-16-le")
    after = lines[end.line].encode("utf-16-le")[2 * end.character :].decode("utf-16-le")
    return "\n".join([*lines[: start.line], before + edit.new_text + after, *lines[end.line + 1 :]])


MENDED = {
    "# 任务: x\n- **优先级**: 急\n": "# 任务: x\n- **优先级**: P0\n",
    "# Task: x\n## Criteria\n- [ ] 🎯 `pytest -q` ok\n": "# Task: x\n## Criteria\n- [ ] 🎯 `$ pytest -q` ok\n",
    "# Task: x\n```sh\nls\n": "# Task: x\n```sh\nls\n```\n",
}


async def assert_a_quick_fix_clears_its_diagnostic(editor, text, mended):
    (found,) = await editor.open(text)
    asked = types.CodeActionParams(editor.id, found.range, types.CodeActionContext([found]))
    actions = await editor.client.text_document_code_action_async(asked)
    assert applied(text, actions[0].edit.changes[editor.id.uri][0]) == mended
    assert not await editor.change(mended)


def test_quick_fixes_completion_formatting_and_what_is_left_alone(project):
    project.agent()
    task = project.add()
    project.write("src/dates.py", "")

    async def session():
        async with Editor(project) as editor:
            for text, mended in MENDED.items():
                await assert_a_quick_fix_clears_its_diagnostic(editor, text, mended)
            assert await editor.complete("# 任务: x\n## 目标\n## 完") == [
                f"## {name}" for name in ("元信息", "背景", "输入文件", "约束", "完成标准")
            ]
            assert "- **Type**: verify" in await editor.complete("# Task: x\n- **Type**: v")
            assert await editor.complete("# Task: x\nAgent: ") == ["Agent: mine"]
            assert await editor.complete("# Task: x\nAfter: a, T-") == [f"After: a, {task}"]
            assert await editor.complete("# Task: x\n## Inputs\n- `src/d") == ["- `src/dates.py"]
            assert "Status: ❌ failed" in await editor.complete("Status: ", "task-result.md")
            assert "not a known task" in (await editor.open("# Task: x\nAfter: T-0\n"))[0].message
            asked = types.DocumentFormattingParams(editor.id, types.FormattingOptions(2, True))
            (edit,) = await editor.client.text_document_formatting_async(asked)
            assert edit.new_text.startswith("---\nafter: [T-0]\n---\n# Task: x\n")
            assert not await editor.open("# Notes\n```\nopen", "README.md")

    asyncio.run(session())
