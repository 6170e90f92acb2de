"""Which forge a git remote is on, and the token for it."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from layered.errors import LayeredError
from layered.messages import _
from layered.settings.schema import FORGE_TOKENS, ForgeSettings

_SCP_FORM = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_GITEA_HOSTS = re.compile(r"(^|[.-])(gitea|forgejo)[.-]|^codeberg\.org$")


def _is_githubs_own(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


@dataclass(frozen=True, slots=True)
class Address:
    kind: Literal["github", "gitea"]
    site: str  # With its scheme, and a Gitea's own path if it has one.
    repository: str  # OWNER/NAME.

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    @property
    def api(self) -> str:
        if self.kind == "gitea":
            return f"{self.site}/api/v1"
        if _is_githubs_own(self.host):
            return f"https://api.{self.host}"
        return f"{self.site}/api/v3"

    @property
    def graphql(self) -> str:
        return f"{self.api.removesuffix('/v3')}/graphql"

    @property
    def variables(self) -> tuple[str, ...]:
        """Where its token may be. The first is the one that messages name."""
        if self.kind == "gitea":
            return "GITEA_TOKEN", "FORGEJO_TOKEN"
        if _is_githubs_own(self.host):
            return "GH_TOKEN", "GITHUB_TOKEN"
        return "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"


def address_of(remote_url: str, settings: ForgeSettings) -> Address:
    if scp := _SCP_FORM.fullmatch(remote_url):
        remote_url = f"ssh://{scp[1]}/{scp[2]}"
    parts = urlsplit(remote_url)
    names = [name for name in parts.path.rstrip("/").removesuffix(".git").split("/") if name]
    if len(names) < 2 or not (parts.hostname or settings.url):
        problem = _("the remote {name} is not on a forge", name=settings.remote)
        raise LayeredError(problem, fix=_("name another as `remote` under [forge]"))
    site = f"https://{(parts.hostname or '').replace('ssh.github.com', 'github.com')}"
    if parts.scheme in ("http", "https"):
        site = "/".join([f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", *names[:-2]])
    site = settings.url.rstrip("/") or site
    host = urlsplit(site).hostname or ""
    is_gitea = settings.kind != "github" if settings.kind else _GITEA_HOSTS.search(host)
    if not (settings.kind or is_gitea or _is_githubs_own(host)):
        fix = _('set kind = "github" or kind = "gitea" under [forge] in layered.toml')
        raise LayeredError(_("it is not known which forge {host} is", host=host), fix=fix)
    return Address("gitea" if is_gitea else "github", site, "/".join(names[-2:]))


def token_for(address: Address) -> str:
    """The token that is meant for this host, in the order in which `gh` looks for one."""
    token = next(filter(None, map(os.environ.get, address.variables)), "")
    if not token and address.kind == "github":
        command = ["gh", "auth", "token", "--hostname", address.host]
        # Some releases of `gh` would answer with the variable that is meant for another host.
        variables = {name: text for name, text in os.environ.items() if name not in FORGE_TOKENS}
        with suppress(OSError, subprocess.SubprocessError):
            token = subprocess.run(
                command, capture_output=True, text=True, timeout=30, env=variables
            ).stdout
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        fix = _("put one in {variable}", variable=address.variables[0])
        if address.kind == "github":
            fix = _("{fix}, or run `gh auth login`", fix=fix)
        raise LayeredError(_("there is no token for {host}", host=address.host), fix=fix)
    return token
