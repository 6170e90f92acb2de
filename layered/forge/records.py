"""The parts of the forges' answers that are used. Where the two differ, both names are here."""

from typing import Any

from msgspec import Struct, field


class User(Struct):
    login: str = ""
    type: str = ""


class Repository(Struct):
    default_branch: str
    full_name: str = ""
    parent: "Repository | None" = None  # Of a fork.


class Head(Struct):
    ref: str
    sha: str = ""
    repo: Repository | None = None


class PullRequest(Struct):
    number: int
    html_url: str
    head: Head
    body: str | None = None


class Issue(Struct):
    number: int
    title: str
    html_url: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, Any] | None = None
    labels: list[dict[str, Any]] | None = None

    def has_label(self, name: str) -> bool:
        return any(str(one.get("name")).lower() == name.lower() for one in self.labels or [])


class Comment(Struct):
    """A comment in the conversation, on a line, or at the head of a review."""

    id: int
    body: str | None = None
    user: User | None = None
    html_url: str = ""
    state: str = ""  # Of a review.
    path: str = ""
    diff_hunk: str = ""
    node_id: str = ""
    line: int | None = None
    original_line: int | None = None  # Where it was, if that line has changed since.
    position: int | None = None  # Gitea's name for the line,
    original_position: int | None = None  # and for one that was removed.
    in_reply_to_id: int | None = None
    comments_count: int = 0
    dismissed: bool = False
    resolver: User | None = None

    @property
    def place(self) -> str:
        """Its file and line. On GitHub, a position counts the rows of a diff, and is no line."""
        giteas = None if self.node_id else self.position or self.original_position
        line = self.line or self.original_line or giteas
        return f"{self.path}:{line}" if line else self.path

    @property
    def thread(self) -> str:
        """What the comments of one thread share. On Gitea, that is their line."""
        if self.node_id or self.in_reply_to_id:
            return str(self.in_reply_to_id or self.id) if self.path else ""
        return self.place


class Status(Struct):
    context: str
    state: str = ""
    status: str = ""  # Gitea's name for it.
    description: str | None = None
    target_url: str | None = None


class CheckOutput(Struct, frozen=True):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class Run(Struct):
    """A check's run, or a workflow's run or job in GitHub Actions."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: CheckOutput = CheckOutput()


class Annotation(Struct):
    path: str
    start_line: int = 0
    message: str | None = None


class Permission(Struct):
    permission: str


class Node(Struct):
    """What only GraphQL tells of a comment or a thread."""

    id: str = ""
    is_minimized: bool = field(default=False, name="isMinimized")
    is_resolved: bool = field(default=False, name="isResolved")
    comments: "Nodes | None" = None


class Nodes(Struct):
    nodes: list[Node] = []
