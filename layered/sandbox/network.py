"""Turns the names in `[sandbox] network` into hosts, and names the hosts that were refused."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from layered.sandbox.places import paths_of, places
from layered.settings.schema import HOST

GRANT = "the host "  # Begins the grant of a host that the guardian has allowed.
_REFUSED = re.compile(r"The sandbox refused the host (\S+)")
_NO_SETTING = re.compile(r'(?m)^\s*[#;].*|(?s:<!--.*?-->)|(xmlns|xsi)[\w:]*="[^"]*"|.*proxy\b.*')
_NO_CONNECTION = re.compile(
    r"(?i)(?:refused|failed to connect).{0,80}(?:127\.0\.0\.1|localhost)\D{1,12}(\d{2,5})"
    r"|(?:127\.0\.0\.1|localhost)\D{1,20}(\d{2,5}).{0,200}refused"
)


def hosts_in(text: str) -> list[str]:
    """The host of each URL in a text. One on this machine always gets its port."""
    found = []
    for url in re.findall(r"""https?://[^\s"',|\\]+""", text):
        with suppress(ValueError):
            parts = urlsplit(url)
            is_local = parts.hostname in ("localhost", "127.0.0.1")
            port = parts.port or (is_local and (443 if parts.scheme == "https" else 80))
            found.append(f"{parts.hostname}:{port}" if port else parts.hostname or "")
    return [host for host in found if HOST.fullmatch(host)]


def hosts_for(
    names: Iterable[str], model_hosts: list[str], variables: Mapping[str, str]
) -> list[str]:
    mirrors = " ".join(variables.get(name, "") for name in places().registry_variables)
    groups = {"model": model_hosts, "packages": [*places().registries, *hosts_in(mirrors)]}
    return list(dict.fromkeys(host for name in names for host in groups.get(name, [name])))


def refused_hosts(output: str) -> list[str]:
    """The hosts that the proxy refused, and this machine's services that were out of reach."""
    found = [host.removesuffix(":443").removesuffix(":80") for host in _REFUSED.findall(output)]
    if ports := {int(one or other) for one, other in _NO_CONNECTION.findall(output)}:
        import psutil

        with suppress(psutil.Error):
            listening = (c for c in psutil.net_connections("tcp") if c.status == "LISTEN")
            served = {connection.laddr[1] for connection in listening if connection.laddr}
            found += [f"127.0.0.1:{port}" for port in sorted(ports & served)]
    return [host for host in dict.fromkeys(found) if HOST.fullmatch(host)]


def mirrors(project: Path) -> list[str]:
    """The hosts that the package managers' own settings name, outside their comments."""
    found = []
    for path in paths_of(places().registry_settings, project, os.environ):
        with suppress(OSError):
            text = path.read_text(errors="replace")
            found += hosts_in(_NO_SETTING.sub("", text).replace("<", " "))
    return [host for host in dict.fromkeys(found) if host not in places().registries]
