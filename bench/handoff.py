"""From the start of publishing a task to another process having read it; the median of 200.

Ours is from the journal's `dispatched` line, which is written before current-task.md, to its
`claimed` line. The bare one writes, syncs and renames a file that a watchdog handler then reads.
"""

import multiprocessing
import os
import time
from datetime import datetime
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

from watchdog.events import FileCreatedEvent, FileMovedEvent, FileSystemEventHandler
from watchdog.observers import Observer

from bench import runners
from bench.harness import Figure, ms

COUNT = 200


def read_each(folder: Path, pipe: Connection) -> None:
    class Reader(FileSystemEventHandler):
        def on_any_event(self, event: object) -> None:
            (folder / "task.md").read_bytes()
            pipe.send(time.time())

    observer = Observer()
    observer.schedule(Reader(), str(folder), event_filter=[FileCreatedEvent, FileMovedEvent])
    observer.start()
    pipe.send(0)
    pipe.recv()


def bare_s(base: Path) -> float:
    folder, (ours, theirs) = base / "watched", multiprocessing.Pipe()
    folder.mkdir()
    reader = multiprocessing.Process(target=read_each, args=(folder, theirs))
    reader.start()
    ours.recv()
    delays = []
    for _ in range(COUNT):
        time.sleep(0.02)  # About as long as an executor rests between two instant tasks.
        start = time.time()
        with (base / "staged").open("wb", buffering=0) as file:
            file.write(b"x" * 500)
            os.fsync(file.fileno())
        (base / "staged").rename(folder / "task.md")
        delays.append(ours.recv() - start)
    ours.send(None)
    reader.join()
    return median(delays)


def measure() -> list[Figure]:
    with runners.arena() as project:
        runners.layered(project, COUNT)
        sent, read = (
            [datetime.fromisoformat(line["ts"]).timestamp() for line in project.journal(kind)]
            for kind in ("dispatched", "claimed")
        )
        ours, bare = median(b - a for a, b in zip(sent, read, strict=True)), bare_s(project.notes)
    return [Figure("A task published and read", ms(ours), f"bare, {ms(bare)}", ours / bare, 4)]
