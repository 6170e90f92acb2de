"""Opens the project's forge."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from layered.errors import LayeredError
from layered.forge.address import Address, address_of, token_for
from layered.forge.api import Api
from layered.forge.forges import Forge, Gitea
from layered.forge.github import GitHub
from layered.git.repository import GitError, git_line
from layered.messages import _
from layered.state.entries import Entry
from layered.store.workspace import Workspace


@contextmanager
def opened_forge(ws: Workspace) -> Iterator[Forge]:
    remote = ws.settings.forge.remote
    try:
        # As it is written: `insteadOf` may lead to a mirror, which is no forge.
        url = git_line(ws.project, "config", "--get", f"remote.{remote}.url")
    except GitError:
        fix = _("add it with `git remote add`, or name another as `remote` under [forge]")
        raise LayeredError(_("the project has no remote {name}", name=remote), fix=fix) from None
    address = address_of(url, ws.settings.forge)
    kind = GitHub if address.kind == "github" else Gitea
    with closing(Api(address, token_for(address))) as api:
        yield kind(api)


def origin_of(address: Address, key: str) -> str:
    """What a task from the forge is known by, so that it is queued only once."""
    return f"{address.host}/{address.repository}#{key}"


def from_the_forge(ws: Workspace, address: Address) -> dict[str, Entry]:
    """The tasks that came from there, by their keys."""
    ledger, prefix = ws.ledger, origin_of(address, "")
    entries = [*ledger.ended.values(), *ledger.open.values()]
    return {e.origin.removeprefix(prefix): e for e in entries if e.origin.startswith(prefix)}
