"""Reads a network stream on a thread, so that a silent server holds up no cancel or timeout."""

import queue
import threading
from collections.abc import Iterator
from typing import TypeVar

from layered.agents.turn import Turn

T = TypeVar("T")
_TICK_S = 0.1


def pumped(turn: Turn, source: Iterator[T]) -> Iterator[T]:
    # None marks the end. An item is wrapped in a tuple, to tell it from the end and from an error.
    items: queue.Queue[tuple[T] | Exception | None] = queue.Queue()
    abandoned = threading.Event()

    def read() -> None:
        try:
            for item in source:
                if abandoned.is_set():
                    return
                items.put((item,))
            items.put(None)
        except Exception as error:  # Raised again below, in the caller's thread.
            items.put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            try:
                received = items.get(timeout=_TICK_S)
            except queue.Empty:
                turn.tick()
                continue
            if isinstance(received, Exception):
                raise received
            if received is None:
                return
            turn.tick(heard=True)
            yield received[0]
    finally:
        abandoned.set()
