"""Follows a pull request: review comments and red statuses become tasks, and get their answers.

Nothing is kept but the tasks. A task's origin says what it came from, and a mark in our answer
says that it was answered, so any step may be repeated after a crash.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cache

from layered.app.forge import pull_request
from layered.app.forge.opening import from_the_forge, opened_forge, origin_of
from layered.app.intake.submit import NewTask, from_values, submit
from layered.app.workspace import require_guardian
from layered.contracts.markdown.text import one_line, printable, shorten
from layered.contracts.models import Task
from layered.contracts.phrases import phrase
from layered.errors import InvalidError
from layered.forge.api import ForgeError, unless_refused
from layered.forge.forges import Forge
from layered.forge.records import Comment, PullRequest
from layered.messages import N_, _
from layered.secrets import cleaner_for
from layered.state import budget
from layered.state.entries import Entry
from layered.store.workspace import Workspace
from layered.strategic.finished import Finished
from layered.strategic.session_state.state_file import bring_up_to_date

__all__ = ["ForgeError"]  # Front doors wait out one that is passing.

_MARK = "<!-- layered answers"
_MOST_EARLIER = 6  # Comments of a thread.
_MOST_FIXES = 3  # For red CI. Each push could bring a new failure, for ever.


@dataclass(slots=True)
class Round:
    url: str = ""  # Empty once no pull request is open.
    queued: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    working: list[str] = field(default_factory=list)  # Its tasks that have not ended.
    notes: list[str] = field(default_factory=list)
    stop: str | None = None  # The cap that keeps new tasks out.


def follow_once(ws: Workspace, branch: str) -> Round:
    """Push what is done, answer for it, and queue what is new."""
    require_guardian(_("follow a pull request"))
    if ws.control.strategist_lock().holder() and ws.refresh().gathering.branch != branch:
        problem = _("the strategist that is running does not work on {name}", name=branch)
        raise InvalidError(problem, fix=_("stop it, or start it with --branch {name}", name=branch))
    with opened_forge(ws) as forge:
        if not (pull := forge.open_pull_request(branch)):
            return Round()
        ws.refresh()
        known = from_the_forge(ws, forge.address)  # Before the push, so no answer is ahead of it.
        ended = {key: entry for key, entry in known.items() if entry.status}
        pull_request.publish(ws, forge, pull_request.draft(ws, branch), None)
        follower = _Follower(ws, forge, pull, forge.comments(pull), Round(pull.html_url))
        follower.answer(ended)
        follower.queue(pull_request.remote_of(ws, forge).commit_of(branch) or pull.head.sha)
        return follower.round


@dataclass(slots=True)
class _Follower:
    ws: Workspace
    forge: Forge
    pull: PullRequest
    comments: dict[str, Comment]
    round: Round

    @property
    def _prefix(self) -> str:
        return f"pull-{self.pull.number}-"

    def _tasks(self) -> dict[str, Entry]:
        known = from_the_forge(self.ws, self.forge.address).items()
        return {k.removeprefix(self._prefix): e for k, e in known if k.startswith(self._prefix)}

    def _has_mark(self, mark: str) -> bool:
        """Whether we have left a mark. Anybody could type one, so no other's counts."""
        comments = self.comments.values()
        return any(mark in (one.body or "") and self.forge.is_ours(one) for one in comments)

    def answer(self, ended: dict[str, Entry]) -> None:
        for key, entry in self._tasks().items():
            mark = f"{_MARK} {key} {entry.attempt} {entry.status} -->"
            if self._prefix + key not in ended or not entry.status or self._has_mark(mark):
                continue
            comment = self.comments.get(key)
            quoted = (comment.body or "") if comment and not comment.path else ""
            values = {"item": Finished(self.ws, entry), "language": self.ws.language}
            text = self.ws.templates.render("forge/answer", quoted=quoted, **values)
            text = cleaner_for(self.ws.settings, self.ws.project)(text)
            if comment and comment.path:
                self.forge.reply_on_line(self.pull, comment, f"{text}\n{mark}")
            else:
                self.forge.say(self.pull, f"{text}\n{mark}")
            self.round.answered.append(entry.id)

    def queue(self, commit: str) -> None:
        ws = self.ws
        new = self._from_comments() | self._from_statuses(commit)
        with ws.commit() as ledger:
            new = {key: item for key, item in new.items() if key not in self._tasks()}
            if new:
                self.round.stop = budget.exhausted(ledger, ws.settings, time.time(), new_task=True)
            if new and not self.round.stop:
                address = self.forge.address
                items = [
                    replace(i, origin=origin_of(address, self._prefix + k)) for k, i in new.items()
                ]
                self.round.queued = submit(ws, items, "forge", keeps_state=False)
            self.round.working = [e.id for e in self._tasks().values() if not e.status]
        bring_up_to_date(ws)

    def _from_comments(self) -> dict[str, NewTask]:
        known, new = self._tasks(), {}
        may_write = cache(self._may_write)
        settled = cache(lambda: self.forge.settled(self.pull))
        for key, comment in self.comments.items():
            body, user = (comment.body or "").strip(), comment.user
            is_settled = key in known or comment.resolver or self._has_mark(f"{_MARK} {key} ")
            is_our_answer = _MARK in body and self.forge.is_ours(comment)
            if is_settled or not body or is_our_answer or not user or user.type == "Bot":
                continue
            if may_write(user.login) and not (comment.node_id and comment.node_id in settled()):
                values = {"comment": comment, "earlier": self._before(comment)}
                text = self.ws.templates.render(
                    "forge/comment", language=self.ws.language, **values
                )
                new[key] = self._task("from_review", body, "request", text)
        return new

    def _before(self, comment: Comment) -> list[Comment]:
        """What was said in its thread, since a reply alone may be only "Yes, do that"."""
        return [
            one
            for one in self.comments.values()
            if one.thread == comment.thread and one.id < comment.id and one.body and not one.state
        ][-_MOST_EARLIER:]

    def _may_write(self, login: str) -> bool:
        note = N_(
            "the token may not see whether {name} has write access, so those comments are "
            "passed over"
        )
        with unless_refused(403):
            if self.forge.may_write(login):
                return True
            note = N_("{name} has no write access, so those comments are passed over")
        self.round.notes.append(_(note, name=login))
        return False

    def _from_statuses(self, commit: str) -> dict[str, NewTask]:
        """One task for a commit, however many of its checks are red."""
        earlier = {key: e for key, e in self._tasks().items() if key.startswith("status-")}
        if any(key.endswith(commit[:12]) or not e.status for key, e in earlier.items()):
            return {}
        red = self.forge.red_statuses(commit)
        self.round.notes += self.forge.notes
        names = ", ".join(status.name for status in red)
        if red and len(earlier) >= _MOST_FIXES:
            note = _("{name} is still red after {count} fixes", name=names, count=len(earlier))
            self.round.notes.append(note)
            return {}
        values = {"commit": commit, "language": self.ws.language}
        texts = [self.ws.templates.render("forge/status", status=one, **values) for one in red[:20]]
        task = self._task("from_status", names, "implement", "\n".join(texts))
        return {f"status-{commit[:12]}": task} if red else {}

    def _task(self, key: str, subject: str, kind: str, background: str) -> NewTask:
        language = self.ws.language
        task = Task(
            language=language,
            title=phrase(key, language, detail=shorten(one_line(printable(subject)), 50)),
            type=kind,
            priority="P0",
            background=printable(background).strip(),
            goal=phrase(f"{key}.goal", language),
        )
        return from_values(self.ws, task)
