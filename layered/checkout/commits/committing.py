"""Commits some files, and nothing else, with the user's hooks on.

The pre-commit hook runs by itself and before the checks, so the tree that they see is committed.
"""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from layered.checkout.commits import hooks
from layered.checkout.tracking.guarded import raw_entry
from layered.environment import CommandRun, Environment
from layered.git import objects
from layered.git.index import Index, own_index_path, temporary_index
from layered.git.repository import GitError, without_configured_hooks
from layered.messages import _


def stage(index: Index, paths: list[str], id_length: int) -> None:
    """Put files in an index as they are now, also where a file became a folder or the reverse."""
    top = os.path.realpath(index.top)

    def is_there(path: str) -> bool:
        whole = os.path.join(top, path)
        is_behind_a_link = os.path.realpath(os.path.dirname(whole)) != os.path.dirname(whole)
        is_folder = os.path.isdir(whole) and not os.path.islink(whole)
        is_submodule = os.path.exists(f"{whole}/.git")
        return os.path.lexists(whole) and not is_behind_a_link and (not is_folder or is_submodule)

    present = [path for path in paths if is_there(path)]
    index.set_entries(dict.fromkeys(set(paths).difference(present), objects.ABSENT), id_length)
    index.add(present)


def fill(index: Index, tree: str, entries: Mapping[str, str]) -> str:
    """Make an index hold `tree` with these entries, and return the tree that this gives.

    Submodules, and files that are too large for a snapshot, are read as they are now.
    """
    read_now = [name for name, entry in entries.items() if not re.match(r"100|120|$", entry)]
    index.run("read-tree", "--reset", tree)
    index.set_entries({n: entry for n, entry in entries.items() if n not in read_now}, len(tree))
    stage(index, read_now, len(tree))
    return index.write_tree()


def _run(
    environment: Environment, index: Index, used: hooks.Hooks, words: Callable[[Path], list[str]]
) -> CommandRun | None:
    """Run a command that is given a folder with the hooks `used`. Returns its run if it failed."""
    environment = replace(environment, variables={**environment.variables, **index.variables})
    index.overlook(environment.world().tracked)
    with hooks.wrapped(environment, index, used) as folder:
        command = f"cd {shlex.quote(str(index.top))} && {shlex.join(words(folder))}"
        run = environment.run(command, is_ours=True)
    if run.passed:
        return None
    bounds = environment.bounds() if environment.confines_commands else None
    refusals = environment.refusals_in(run.output, bounds) if bounds else []
    return replace(run, command="git commit", refusals=tuple(refusals))


def pre_commit(
    environment: Environment, top: Path, hook_folder: Path, entries: Mapping[str, str]
) -> tuple[CommandRun | None, set[str]]:
    """Run the pre-commit hook on these changes to HEAD. One that rewrites them may try twice.

    Returns its run if it rejected them, and the files that belong to the commit afterwards.
    """
    if not (used := hooks.hooks_in(top, hook_folder, hooks.BEFORE_THE_CHECKS)):
        return None, set(entries)
    with temporary_index(top, own_index_path(top)) as index:
        tree = fill(index, objects.head_tree(top), entries)
        before = [raw_entry(top / path) for path in entries]
        rejection = _run(environment, index, used, lambda folder: [f"{folder}/pre-commit"])
        if rejection and before != [raw_entry(top / path) for path in entries]:
            stage(index, list(entries), len(tree))
            rejection = _run(environment, index, used, lambda folder: [f"{folder}/pre-commit"])
        return rejection, {*entries, *objects.differences(top, tree, index.write_tree())}


def commit_index(
    environment: Environment, index: Index, message: str, hook_folder: Path, *, may_sign: bool
) -> CommandRun | None:
    """Run `git commit` on an index. Returns its run if a hook rejected it."""
    signing = [] if may_sign else ["-c", "commit.gpgSign=false"]
    options = [*without_configured_hooks(index.top), *signing]
    commit = [*options, "commit", "-q", "--allow-empty", "-m", message]
    used = hooks.hooks_in(index.top, hook_folder, hooks.AT_THE_COMMIT)
    return _run(environment, index, used, lambda at: ["git", "-c", f"core.hooksPath={at}", *commit])


def commit_in_place(
    environment: Environment, top: Path, entries: Mapping[str, str], message: str
) -> tuple[CommandRun | None, set[str]]:
    """Commit these entries on the user's branch. Whatever else they have staged stays staged.

    Returns the run if a hook rejected the commit, and the files that a hook changed in it.
    """
    theirs = own_index_path(top)
    if theirs.with_name("MERGE_HEAD").exists():
        raise GitError(_("a merge is under way in your checkout, so git cannot commit the task"))
    head_tree = objects.head_tree(top)
    with temporary_index(top, theirs) as index:
        if (tree := fill(index, head_tree, entries)) == head_tree:
            return None, set()  # The agent has committed them.
        folder = hooks.hooks_folder(top)
        if rejection := commit_index(environment, index, message, folder, may_sign=True):
            objects.require_committing(top)  # A lack of identity or of a key is not the agent's.
            return rejection, set()
    commit = objects.head(top) or head_tree
    committed = objects.differences(top, head_tree, commit)
    staged: objects.Differences = {}
    with suppress(GitError):  # Their index is in conflict.
        staged = objects.differences(top, head_tree, Index(top).write_tree())
    entries = {
        path: (path in staged and objects.merged_entry(top, new, *staged[path])) or new
        for path, (__, new) in committed.items()
    }
    Index(top).set_entries(entries, len(head_tree))
    return None, set(objects.differences(top, tree, commit))
