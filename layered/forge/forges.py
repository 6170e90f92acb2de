"""What layered does on a forge. `Forge` has what the two share, and Gitea the rest of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from layered.forge.api import Api, unless_refused
from layered.forge.records import Comment, Issue, Permission, PullRequest, Repository, Status, User

_ASKS_FOR_WORK = ("COMMENTED", "CHANGES_REQUESTED", "COMMENT", "REQUEST_CHANGES")


@dataclass(frozen=True, slots=True)
class RedStatus:
    name: str
    details: str
    url: str


class Forge(ABC):
    def __init__(self, api: Api) -> None:
        self.address = api.address
        self.token = api.token
        self.notes: list[str] = []  # What the token could not see.
        self._api = api

    @cached_property
    def repository(self) -> Repository:
        return self._api.get("", Repository)

    @cached_property
    def _own_login(self) -> str | None:
        """None for the token of an app, such as that of GitHub Actions, which has no user."""
        with unless_refused(403):
            return self._api.get(f"{self.address.api}/user", User).login
        return None

    def is_ours(self, comment: Comment) -> bool:
        """Whether the token's own user wrote a comment."""
        user = comment.user or User()
        return user.login == self._own_login if self._own_login else user.type == "Bot"

    def open_pull_request(self, branch: str) -> PullRequest | None:
        """The open one from this branch of this repository, and not of a fork."""
        repository = self.repository.full_name
        wanted = f"{repository.partition('/')[0]}:{branch}"
        for pull in self._api.every("/pulls", PullRequest, state="open", head=wanted):
            head = pull.head
            if head.ref == branch and head.repo and head.repo.full_name == repository:
                return pull
        return None

    def set_text(self, pull: PullRequest, body: str) -> PullRequest:
        return self._api.send("PATCH", f"/pulls/{pull.number}", {"body": body}, PullRequest)

    def issue(self, number: int) -> Issue:
        return self._api.get(f"/issues/{number}", Issue)

    def issues(self, label: str) -> list[Issue]:
        """The open issues with a label, oldest first. Gitea ignores a label that it lacks."""
        found = self._api.every("/issues", Issue, state="open", labels=label)
        labelled = (issue for issue in found if issue.has_label(label) and not issue.pull_request)
        return sorted(labelled, key=lambda issue: issue.number)

    def conversation(self, number: int) -> list[Comment]:
        return self._api.every(f"/issues/{number}/comments", Comment)

    def comments(self, pull: PullRequest) -> dict[str, Comment]:
        """All that was said on a pull request, each under a key that never changes."""
        reviews = self._api.every(f"/pulls/{pull.number}/reviews", Comment)
        reviews = [review for review in reviews if review.state != "PENDING"]
        asking = [r for r in reviews if r.state in _ASKS_FOR_WORK and not r.dismissed]
        return {
            **{f"review-{one.id}": one for one in asking},
            **{f"line-{one.id}": one for one in self._on_lines(pull, reviews)},
            **{f"comment-{one.id}": one for one in self.conversation(pull.number)},
        }

    def settled(self, pull: PullRequest) -> set[str]:
        """The comments that are hidden, or in a thread that is resolved, by `node_id`."""
        return set()

    def may_write(self, login: str) -> bool:
        with unless_refused(404):
            found = self._api.get(f"/collaborators/{quote(login, '')}/permission", Permission)
            return found.permission in ("write", "admin", "owner")
        return False

    def red_statuses(self, commit: str) -> list[RedStatus]:
        return [
            RedStatus(one.context, one.description or "", one.target_url or "")
            for one in self._api.every(f"/commits/{commit}/status", Status, "statuses")
            if (one.state or one.status) in ("failure", "error")
        ]

    def say(self, pull: PullRequest, text: str) -> None:
        self._api.send("POST", f"/issues/{pull.number}/comments", {"body": text}, Comment)

    @abstractmethod
    def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    @abstractmethod
    def reply_on_line(self, pull: PullRequest, comment: Comment, text: str) -> None: ...

    @abstractmethod
    def _on_lines(self, pull: PullRequest, reviews: list[Comment]) -> list[Comment]: ...


class Gitea(Forge):
    def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": f"WIP: {title}", "body": body}
        return self._api.send("POST", "/pulls", fields, PullRequest)

    def _on_lines(self, pull: PullRequest, reviews: list[Comment]) -> list[Comment]:
        paths = [
            f"/pulls/{pull.number}/reviews/{r.id}/comments" for r in reviews if r.comments_count
        ]
        return [comment for path in paths for comment in self._api.get(path, list[Comment])]

    def reply_on_line(self, pull: PullRequest, comment: Comment, text: str) -> None:
        """Gitea has no reply. Comments on the same line make one thread."""
        line = {
            "path": comment.path,
            "new_position": comment.position or 0,
            "old_position": comment.original_position or 0,
            "body": text,
        }
        review = {"event": "COMMENT", "body": "", "comments": [line]}
        self._api.send("POST", f"/pulls/{pull.number}/reviews", review, Comment)
