"""Reads a network stream on a thread, so that a silent server holds up no cancel or timeout."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

from layered.agents.turn import Turn

T = TypeVar("T")
_TICK_S = 0.1


def pumped(turn: Turn, source: Iterator[T]) -> Iterator[T]:
    def read(into: Future[T | None]) -> None:
        try:
            into.set_result(next(source, None))
        except Exception as error:  # Raised again below, in the caller's thread.
            into.set_exception(error)

    while True:
        coming: Future[T | None] = Future()
        threading.Thread(target=read, args=[coming], daemon=True).start()
        while not wait([coming], _TICK_S).done:
            turn.tick()
        if (item := coming.result()) is None:
            return
        turn.tick(heard=True)
        yield item
