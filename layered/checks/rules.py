"""Findings that need no command: how the agent ended, and what it did to the tree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from layered.agents.confinement import sandbox_of
from layered.checkout.bounds import seals_the_workspace
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.changes import Changes, ChangeTracker
from layered.checkout.tracking.trail import Trail
from layered.checks.agent_report import claims_in, missing_outputs
from layered.checks.change import Change
from layered.checks.findings import Finding, Mender, held
from layered.checks.policy import Policy
from layered.checks.wording import listed, words_of
from layered.contracts.models import Result
from layered.contracts.phrases import phrase
from layered.git.objects import SUBMODULE
from layered.settings.schema import Settings


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What one attempt left behind, once its agent's processes are gone."""

    tracker: ChangeTracker
    trail: Trail
    tampered: dict[str, str]  # Protected files that earlier tasks changed, as they were before.
    agent_error: str = ""
    was_cancelled: bool = False
    could_write: bool = False  # Nothing kept the agent from writing, whatever its task allows.
    is_remote: bool = False  # Then no change here does not mean that there was none.
    written_by_panel: Sequence[str] = ()

    def changes(self) -> Changes:
        found = self.tracker.changes(self.trail)
        if self.is_remote and not found.paths:
            found.paths = None
        return found


def tracker_for(
    checkout: Checkout, policy: Policy, settings: Settings, task_id: str = ""
) -> ChangeTracker:
    tracker = checkout.tracker(policy.watch, task_id)
    tracker.is_sealed = is_sealed(checkout, settings)
    return tracker


def is_sealed(checkout: Checkout, settings: Settings) -> bool:
    """Whether a sandbox keeps every agent from the workspace's files."""
    agents = [agent for agent in settings.agents.values() if agent.kind != "openai"]
    are_confined = all(sandbox_of(agent, settings) == "whole" for agent in agents)
    return are_confined and seals_the_workspace(checkout.place, settings.sandbox)


def of_the_agent(change: Change, attempt: Attempt) -> Iterator[Finding]:
    """A worker who says why it cannot do more is not asked again."""
    if attempt.agent_error:
        mender: Mender = "guardian" if attempt.was_cancelled else "worker"
        yield Finding("agent_failed", attempt.agent_error, mended_by=mender)
    if (report := change.report) and report.status != "done":
        gives_a_reason = bool(claims_in(report))
        yield Finding(f"reported_{report.status}", mended_by="guardian" if gives_a_reason else None)


def of_the_tree(change: Change, attempt: Attempt) -> Iterator[Finding]:
    checkout, tracker, trail = change.checkout, attempt.tracker, attempt.trail
    changes, changed = attempt.changes(), list(change.paths)
    is_committed = bool(checkout.branch) or change.policy.commits_in_place
    written = changed if attempt.could_write and not change.policy.may_write else []
    folders = [checkout.folder, *filter(None, [checkout.workspace])]
    absolute = [str(checkout.top / name) for name in changed]
    broken: list[tuple[str, Sequence[str], Mender]] = [
        ("protected", changes.protected, "guardian" if changes.settings else "worker"),
        ("patched", [n for n in trail.patched if not _patches(change, n)], "worker"),
        ("not_read_only", [*attempt.written_by_panel, *written], "guardian"),
        ("missing_output", missing_outputs(change.report or Result(), folders, absolute), "worker"),
        ("outside_link", tracker.links_out(trail) if is_committed else [], "worker"),
    ]
    for reason, paths, mender in broken:
        if paths:
            yield Finding(reason, listed(paths, 20), mended_by=mender)
    notes = {"unstored": [n for n in changed if trail.finals.get(n, "").startswith("unstored")]}
    if checkout.branch:
        notes = {
            "ignored": trail.ignored_made,
            "submodule": [n for n in changed if trail.finals.get(n, "").startswith(SUBMODULE)],
        }
    edited = checkout.edited_copies(change.policy.named)
    notes["ignored_edited"] = [name for name in edited if name not in changed]
    if trail.exposed and any(name.endswith(".gitignore") for name in changed):
        detail = listed(trail.exposed, 20)
        yield Finding(
            "must_not_land", phrase("no_longer_ignored", change.task.language, detail=detail)
        )
    if not attempt.agent_error:
        notes["tampered"] = tracker.changes(Trail(attempt.tampered, [*attempt.tampered])).protected
        asked = [name for name in trail.copied if PurePath(name).name in change.policy.named]
        is_unchanged = (changes.paths == [] and not asked) or trail.unchanged_since_redo
        yield from _of_missing_work(change, trail, is_unchanged=is_unchanged)
    yield from (held(note, listed(paths, 20)) for note, paths in notes.items() if paths)


def of_the_users_files(change: Change, attempt: Attempt) -> Iterator[Finding]:
    trail = attempt.trail
    if wiped := _wiped(change, trail, attempt.changes().paths or []):
        yield Finding("wiped", listed(wiped, 20), mended_by="guardian")
    edited = [n for n, pair in trail.copied.items() if all(pair) and not trail.is_output(n)]
    if names := [*edited, *(name for name in trail.deleted_copies() if name not in wiped)]:
        yield held("ignored_changed", listed(names, 20))


def _patches(change: Change, name: str) -> bool:
    """Whether an edit to a dependency was asked for, or lands as a patch file."""
    asked = " ".join([change.task.title, change.task.goal, *change.said])
    return name in asked or any(path.endswith(".patch") for path in change.paths)


def is_named_in(report: Result, path: str) -> bool:
    told = " ".join([report.summary, *(row.problem for row in report.problems)])
    return bool(re.search(rf"(?<![\w./-])(\./)?{re.escape(path)}(?![\w/-]|\.\w)", told, re.ASCII))


def _of_missing_work(change: Change, trail: Trail, *, is_unchanged: bool) -> Iterator[Finding]:
    """What landed may have made a change needless, but then the agent must name that file."""
    dropped = [name for name in trail.conflicts if name not in change.paths]
    if is_unchanged and change.policy.must_change_a_file:
        yield Finding(
            "not_redone" if dropped else "no_change", listed(dropped, 20), exception="no-change"
        )
    elif in_silence := [
        path for path in dropped if not is_named_in(change.report or Result(), path)
    ]:
        yield Finding("not_redone", listed(in_silence, 20))
    elif dropped:
        yield held("not_redone", listed(dropped, 20))


def _wiped(change: Change, trail: Trail, changed: list[str]) -> list[str]:
    """Others' work that is still gone, except files that the task names.

    The report can excuse only a file that was deleted.
    """
    report, in_the_task = change.report or Result(), words_of(change.text)
    outputs = (row.location or row.name for row in report.outputs)
    told = " ".join([change.text, report.summary, *outputs])
    found = [
        name
        for name, (_, left) in trail.wiped.items()
        if not {name, *map(str, PurePath(name).parents)}.isdisjoint(changed)
        and (left or PurePath(name).name not in told)
    ]
    found += [name for name in trail.deleted_copies() if not trail.is_output(name)]
    return [name for name in dict.fromkeys(found) if PurePath(name).name not in in_the_task]
