import asyncio

from layered.store.workspace import Workspace
from layered.web import streams


def test_a_quiet_stream_gets_comments_and_a_stalled_reader_holds_nobody_up(project, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE_S", 0.05)
    task = project.add()

    async def scenario():
        hub = streams.Hub(Workspace(project.ws), lambda: False)
        polling = asyncio.create_task(hub.run())
        stalled, lively = hub.task_events(task, 0), hub.task_events(task, 0)
        await anext(stalled)
        first = [await anext(lively) for _ in range(3)]
        await asyncio.to_thread(project, "cancel", task)
        ends = [[chunk async for chunk in reader][-1] for reader in (lively, stalled)]
        polling.cancel()
        return first[-1], ends

    comment, ends = asyncio.run(scenario())
    assert comment == b": alive\n\n"
    assert all(b'"type": "finish"' in chunk for chunk in ends)
