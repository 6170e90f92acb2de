"""What a route is, and what its function is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Struct

from layered.app.panels.discussions import Discussions, Forum
from layered.app.views.page.index import TaskIndex
from layered.app.workspace import Entry, Workspace
from layered.errors import LayeredError
from layered.messages import _


class NotFound(LayeredError):
    pass


class Text(Struct):
    text: str
    to: str | None = None


@dataclass
class Call:
    index: TaskIndex
    id: str
    body: Any
    key: str | None
    progress: dict[str, dict[str, Any]]
    status: int = 200

    @cached_property
    def ws(self) -> Workspace:
        """A handle of this call's own."""
        ws = self.index.ws.reopen()
        ws.refresh()
        return ws

    @property
    def entry(self) -> Entry:
        if not (entry := self.ws.ledger.get(self.id)) or entry.hidden:
            raise NotFound(_("there is no such task"))
        return entry

    @property
    def forum(self) -> Forum:
        try:
            return Discussions.of(self.ws, with_home=False).find(self.id)
        except LayeredError:
            raise NotFound(_("there is no such discussion")) from None


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    handle: Callable[[Call], object]
    body: type[Struct] | None = None
    query: type[Struct] | None = None  # Given to the function as the body.
