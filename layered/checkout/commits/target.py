"""The branch that work lands on.

While the user's checkout is in the way, work gathers on an integration branch, and new work starts
from there until the user has merged it.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from layered.checkout.commits import writing
from layered.checkout.tracking.guarded import raw_entry
from layered.checkout.tracking.ignore_rules import ignored_among
from layered.errors import InvalidError
from layered.git import branches, objects, submodules
from layered.git.branches import Branch
from layered.git.index import Index
from layered.git.repository import QUIET, GitError, git, git_line, real
from layered.messages import N_, _
from layered.system.disk import digest

_MOST_COMPARED = 300  # Commits to search for a squash merge.


class BranchMoved(InvalidError):
    """The branch is no longer where it was, so the work must be put on it again."""

    def __init__(self) -> None:
        super().__init__(_("your branch moved meanwhile"), fix=_("try again"))


@dataclass(frozen=True, slots=True)
class Tip:
    commit: str
    tree: str
    branch: str | None  # The user's, by the name that it has now.
    users: Branch
    integration: str | None  # That branch's name, if it exists,
    integration_at: Branch | None
    is_gathering: bool  # and whether it has work that the user's branch lacks.


def integration_names(branch: str | None) -> list[str]:
    """Each of the user's branches has its own, so that work never crosses from one to another.

    The second name is for where git cannot make the first, or a person could not type it.
    """
    usual = "layered/integration"
    if branch not in ("main", "master"):
        usual += f"-{branch or 'detached'}"
    other = f"layered-integration-{digest(usual.encode())[:8]}"
    return [usual, other] if real(usual) == usual else [other, other]


def _fork_ref(integration: str) -> str:
    """Points at where the user's branch stood when the gathering began."""
    return f"refs/layered/forks/{digest(integration.encode())}"


def _claim_ref(branch: str) -> str:
    return f"refs/layered/claimed/{digest(branch.encode())}"


def claim(top: Path, branch: str) -> None:
    """Let work land on a branch even while it is not checked out: the guardian has named it."""
    git(top, *QUIET, "update-ref", _claim_ref(branch), branches.ref_of(branch))


def home_of(top: Path, branch: str | None) -> str | None:
    """Where work that landed on a run's branch is now: there, until it is merged or deleted."""
    if not branch or not objects.resolve(top, _claim_ref(branch)):
        return branch
    tip, head = objects.resolve(top, branches.ref_of(branch)), objects.head(top)
    if not tip or (head and has_absorbed(top, head, tip)):
        return branches.current(top)
    return branch


def tip_of(top: Path, branch: str | None) -> Tip:
    """Where new work for a branch starts, and where finished work goes."""
    names = integration_names(branch)
    found = branches.look_up(top, *names, *filter(None, [branch]))
    if branch is None:
        if not (head := objects.head(top)):
            raise GitError(_("the project has no commit to land on"))
        is_detached = branches.current(top) is None
        users = Branch(head, objects.tree_of(top, head), top if is_detached else None)
    elif branch in found:
        users = found[branch]
    elif renamed := branches.renamed_to(top, branch):
        users = branches.look_up(top, renamed)[renamed]
        branch = renamed
        if not found.keys() & names:
            return tip_of(top, renamed)
    else:
        raise GitError(_("the branch {branch}, where the work is to land, is gone", branch=branch))
    name = next((name for name in names if name in found), None)
    integration = found.get(name or "")
    if integration and not has_absorbed(top, users.commit, integration.commit):
        return Tip(integration.commit, integration.tree, branch, users, name, integration, True)
    return Tip(users.commit, users.tree, branch, users, name, integration, False)


def gathering(top: Path, branch: str | None) -> Tip | None:
    """The tip, if work is waiting on an integration branch."""
    try:
        tip = tip_of(top, branch)
    except GitError:
        return None
    return tip if tip.is_gathering else None


@lru_cache(64)
def has_absorbed(top: Path, tip: str, commit: str) -> bool:
    """Whether `tip` has the work that ends in `commit`: merged, rebased or squashed."""
    if objects.contains(top, tip, commit):
        return True
    if not (fork := objects.merge_base(top, tip, commit)) or fork == tip:
        return False
    if "+" not in git_line(top, "cherry", tip, commit):
        return True
    plain = "--no-ext-diff", "--no-color", "--no-renames", "-U0"
    squashed = _patch_ids(top, git(top, "diff", *plain, fork, commit))
    since = git(
        top, "log", "-p", *plain, f"-{_MOST_COMPARED}", "--format=commit %H", f"{fork}..{tip}"
    )
    if squashed & _patch_ids(top, since):
        return True
    still_different = objects.differences(top, tip, commit)
    return still_different.keys().isdisjoint(objects.differences(top, fork, commit))


def _patch_ids(top: Path, patches: bytes) -> set[bytes]:
    return set(git(top, "patch-id", "--stable", stdin=patches).split()[::2])


def advance(top: Path, tip: Tip, new: str) -> str | None:
    """Land `new`, which descends from the tip. Returns the integration branch if it went there.

    The caller holds the project's lock, so that no task is working in place.
    """
    if new == tip.commit:
        return tip.integration if tip.is_gathering else None
    if tip.branch and _is_ours_to_move(top, tip):
        _move_branch(top, tip.branch, tip.users.commit, new)
        return None
    if _may_move_users_branch(top, tip) and _move_checkout(top, tip.users.commit, new):
        return None
    if not tip.is_gathering and objects.resolve(top, branches.ref_of(tip.branch)) != tip.commit:
        raise BranchMoved
    name = _move_integration(top, tip, new)
    if not tip.is_gathering:
        git(top, *QUIET, "update-ref", _fork_ref(name), tip.commit)
    return name


def take_in(top: Path, tip: Tip) -> None:
    """Move the user's branch to the gathered work, where a landing would."""
    if _may_move_users_branch(top, tip):
        _move_checkout(top, tip.users.commit, tip.commit)


def _is_ours_to_move(top: Path, tip: Tip) -> bool:
    if not tip.branch or tip.users.checked_out_in:
        return False
    is_claimed = bool(objects.resolve(top, _claim_ref(tip.branch)))
    return is_claimed and objects.contains(top, tip.commit, tip.users.commit)


def _may_move_users_branch(top: Path, tip: Tip) -> bool:
    """Not if the user has dropped a commit that the gathered work builds on: it would come back."""
    if tip.users.checked_out_in != top:
        return False
    if not tip.is_gathering or not tip.integration:
        return True
    fork = objects.resolve(top, _fork_ref(tip.integration))
    if objects.resolve(top, branches.ref_of(tip.integration)) != tip.commit:
        return False
    return fork is None or objects.contains(top, tip.users.commit, fork)


def _move_branch(top: Path, name: str, old: str, new: str) -> None:
    try:
        branches.move(top, name, old, new)
    except GitError:
        if (objects.resolve(top, branches.ref_of(name)) or "") == old:
            raise
        raise BranchMoved from None


def _move_checkout(top: Path, old: str, new: str) -> bool:
    """Fast-forward a checkout of the user's."""
    writing.take_back(top)
    if objects.head(top) != old or not submodules.can_follow(top, old, new):
        return False
    changed = objects.differences(top, old, new)
    removed = {}
    if any(name.endswith(".gitignore") for name in changed):
        names = {name for name, (was, now) in changed.items() if was[:3] == "100" and not now}
        names = {name for name in names - ignored_among(top, names) if (top / name).is_file()}
        removed = {name: (top / name).stat().st_mode for name in names}
        # The user's own copy of a file that is no longer ignored is not in the way, if it is equal.
        added = {name: now for name, (was, now) in changed.items() if not was}
        with suppress(GitError):
            Index(top).add([name for name, now in added.items() if raw_entry(top / name) == now])
    if not writing.fast_forward(top, old, new):
        return False
    writing.move_submodules(top, old, new)
    # A file that the landing only makes ignored stays in the checkout.
    if kept := ignored_among(top, set(removed)):
        with suppress(GitError, OSError):
            writing.put(top, {name: changed[name][0] for name in kept})
            for name in kept:
                (top / name).chmod(removed[name])
    return True


def _move_integration(top: Path, tip: Tip, new: str) -> str:
    if not tip.integration or not tip.integration_at:
        usual, other = integration_names(tip.branch)
        try:
            _move_branch(top, usual, "", new)
        except GitError:
            branches.move(top, other, "", new)
            return other
        return usual
    name, old = tip.integration, tip.integration_at.commit
    now = branches.look_up(top, name).get(name)
    if not now or now.commit != old:
        raise BranchMoved
    if not now.checked_out_in:
        _move_branch(top, name, old, new)
    elif not _move_checkout(now.checked_out_in, old, new):
        text = N_("{name} is checked out in {checked_out_in}, and cannot move there")
        raise GitError(_(text, name=name, checked_out_in=now.checked_out_in))
    return name
