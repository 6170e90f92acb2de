"""What is particular to GitHub: drafts, threads, checks and the logs of Actions."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from layered.forge.api import ForgeError, unless_refused
from layered.forge.forges import Forge, RedStatus
from layered.forge.records import Annotation, Comment, Nodes, PullRequest, Run
from layered.messages import _

_MOST_LOGS = 2  # The cells of a matrix mostly fail alike.
_LOG_END = 6000  # Characters.
_SETTLED = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    comments(last: 100) { nodes { id isMinimized } }
    reviews(last: 100) { nodes { id isMinimized } }
    reviewThreads(last: 100) {
      nodes { isResolved comments(last: 50) { nodes { id isMinimized } } }
    }
  } }
}"""


class GitHub(Forge):
    def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return self._api.send("POST", "/pulls", {**fields, "draft": True}, PullRequest)
        except ForgeError as error:
            if error.status != 422 or "draft" not in error.problem.lower():
                raise
        # Some plans have no drafts in private repositories.
        return self._api.send("POST", "/pulls", {**fields, "title": f"WIP: {title}"}, PullRequest)

    def _on_lines(self, pull: PullRequest, reviews: list[Comment]) -> list[Comment]:
        return self._api.every(f"/pulls/{pull.number}/comments", Comment)

    def reply_on_line(self, pull: PullRequest, comment: Comment, text: str) -> None:
        first = comment.in_reply_to_id or comment.id
        path = f"/pulls/{pull.number}/comments/{first}/replies"
        self._api.send("POST", path, {"body": text}, Comment)

    def settled(self, pull: PullRequest) -> set[str]:
        owner, __, name = self.repository.full_name.partition("/")
        variables = {"owner": owner, "name": name, "number": pull.number}
        body = {"query": _SETTLED, "variables": variables}
        url = f"{self.address.api.removesuffix('/v3')}/graphql"
        answer = self._api.send("POST", url, body, dict[str, Any])
        try:
            lists = msgspec.convert(answer["data"]["repository"]["pullRequest"], dict[str, Nodes])
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            problem = _("GitHub does not say which comments are resolved or hidden")
            raise ForgeError(problem, _("check that the token may read pull requests")) from error
        nodes = [node for some in lists.values() for node in some.nodes]
        inner = [(node, one) for node in nodes if node.comments for one in node.comments.nodes]
        found = {node.id for node in nodes if node.is_minimized}
        return found | {one.id for thread, one in inner if thread.is_resolved or one.is_minimized}

    def red_statuses(self, commit: str) -> list[RedStatus]:
        found = super().red_statuses(commit)
        # A fine-grained token may not use the Checks API, and may still see Actions.
        with unless_refused(403, 404, 410):
            runs = self._red(f"/commits/{commit}/check-runs", "check_runs")
            return found + self._described(runs, self._annotations)
        with unless_refused(403, 404, 410):
            runs = self._red("/actions/runs", "workflow_runs", head_sha=commit)
            jobs = [job for r in runs for job in self._red(f"/actions/runs/{r.id}/jobs", "jobs")]
            return found + self._described(jobs, lambda job: [])
        self.notes.append(_("the token may read neither checks nor Actions, so CI is not followed"))
        return found

    def _red(self, path: str, within: str, **query: str) -> list[Run]:
        runs = self._api.every(path, Run, within, **query)
        return [run for run in runs if run.conclusion in ("failure", "timed_out")]

    def _annotations(self, run: Run) -> list[str]:
        marks = self._api.every(f"/check-runs/{run.id}/annotations", Annotation)
        return [f"{mark.path}:{mark.start_line}: {mark.message}" for mark in marks]

    def _described(self, runs: list[Run], marks_of: Callable[[Run], list[str]]) -> list[RedStatus]:
        found: list[RedStatus] = []
        for run in runs:
            said = [run.output.title, run.output.summary, run.output.text, *marks_of(run)]
            said.append(self._end_of_log(run.id) if len(found) < _MOST_LOGS else "")
            details = "\n".join(filter(None, said))
            found.append(RedStatus(run.name or "", details, run.html_url or ""))
        return found

    def _end_of_log(self, job: int) -> str:
        """A job's log up to its last error, after which the runner only tidies up."""
        with unless_refused(403, 404, 410):  # The check is another app's, or its log has expired.
            response = self._api.request("GET", f"/actions/jobs/{job}/logs")
            log = re.sub(r"(?m)^\S+Z ", "", response.text)
            before, error, after = log.rpartition("##[error]")
            return (before + error + after.partition("\n")[0] if error else log)[-_LOG_END:]
        return ""
