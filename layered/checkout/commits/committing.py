"""Commits some paths, and nothing else, with the user's hooks on."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from layered.checkout.commits import hooks
from layered.checkout.tracking.guarded import raw_entry
from layered.environment import CommandRun, Environment
from layered.git import objects
from layered.git.index import Index, own_index_path, temporary_index
from layered.git.repository import GitError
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


def commit_index(
    environment: Environment,
    index: Index,
    paths: list[str],
    message: str,
    hooks_folder: Path,
    *,
    may_sign: bool,
) -> CommandRun | None:
    """Run `git commit` on an index, as the user would. Returns its run if a hook rejected it.

    If a hook rewrites some of `paths`, they are staged and committed once more.
    """
    top = index.top
    id_length = len(objects.tree_of(top, ""))
    environment = replace(environment, variables={**environment.variables, **index.variables})
    before = [raw_entry(top / path) for path in paths]
    with hooks.confined(environment, index, hooks_folder) as used:
        words = ["git", "-c", f"core.hooksPath={used}"]
        if not may_sign:
            words += ["-c", "commit.gpgSign=false"]
        words += ["commit", "-q", "--allow-empty", "-m", message]
        command = f"cd {shlex.quote(str(top))} && {shlex.join(words)}"
        run = environment.run(command, is_ours=True)
        if before != [raw_entry(top / path) for path in paths]:
            stage(index, paths, id_length)
            run = environment.run(f"{command} --amend" if run.passed else command, is_ours=True)
    if run.passed:
        return None
    if environment.confines_commands:
        run = replace(
            run, refusals=tuple(environment.refusals_in(run.output, environment.bounds()))
        )
    return replace(run, command="git commit")


def commit_in_place(
    environment: Environment, top: Path, paths: list[str], message: str
) -> CommandRun | None:
    """Commit on the user's branch. Whatever else they have staged stays staged."""
    theirs = own_index_path(top)
    if theirs.with_name("MERGE_HEAD").exists():
        raise GitError(_("a merge is under way in your checkout, so git cannot commit the task"))
    head = objects.resolve(top, "HEAD") or ""
    head_tree = objects.tree_of(top, head)
    with temporary_index(top, theirs) as index:
        index.run("read-tree", "--reset", head_tree)
        stage(index, paths, len(head_tree))
        if index.write_tree() == head_tree:
            return None  # The agent has committed them.
        folder = hooks.hooks_folder(top)
        if rejection := commit_index(environment, index, paths, message, folder, may_sign=True):
            objects.require_committing(top)  # A lack of identity or of a key is not the agent's.
            return rejection
    committed = objects.differences(top, head_tree, objects.resolve(top, "HEAD") or head_tree)
    own = Index(top)
    own.set_entries({path: new for path, (__, new) in committed.items()}, len(head_tree))
    return None
