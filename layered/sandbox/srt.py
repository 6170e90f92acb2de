"""Anthropic's sandbox runtime, `srt`: it has a list of hosts, and also runs on macOS."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from layered.contracts.markdown.text import shorten
from layered.messages import _
from layered.sandbox.mounts import Bounds, Mounts, access_to, hidden_variables, mounts_for
from layered.sandbox.network import hosts_for
from layered.settings.schema import SandboxSettings
from layered.system.guard import IS_LINUX
from layered.system.process import run_briefly

INSTALL = "npm install -g @anthropic-ai/sandbox-runtime@0.0.78"
_START = Path(__file__).with_name("srt_start.cjs")
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost):(\d+)")
# On Linux the sandbox has a loopback of its own. socat carries each listed port to srt's proxy, so
# that any client reaches it, and a server that a test starts inside still answers there.
_FORWARD = """
proxy=${{HTTP_PROXY#http://}}
socat TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr \\
  "PROXY:localhost:127.0.0.1:{port},proxyport=${{proxy##*:}},proxyauth='${{proxy%@*}}'" \\
  </dev/null >/dev/null 2>&1 &
until grep -q ':{port:04X} 00000000:0000 0A' /proc/net/tcp || ! kill -0 $!; do sleep 0.01; done
"""
_ENTER = """
export NO_PROXY=localhost,127.0.0.1,::1 no_proxy=localhost,127.0.0.1,::1 LAYERED_SANDBOX=1
cd "$LAYERED_FOLDER" && unset LAYERED_FOLDER SRT_DEBUG && exec "$@"
"""


@cache
def obstacle() -> str:
    """Only a real start tells: srt needs other programs, and a system may forbid it."""
    if not shutil.which("srt"):
        return _("srt is not installed")
    words = _words({"allowedDomains": [], "deniedDomains": []}, _files({}), os.environ, [])
    trial = run_briefly([*words, "true"])
    said = shorten(trial.stderr.decode(errors="replace"), 300)
    return _("srt cannot start: {said}", said=said) if trial.returncode else ""


def remedy() -> str:
    return _(
        "run `{command}`; on Linux it also needs bubblewrap, socat and ripgrep", command=INSTALL
    )


def _files(mounts: Mounts) -> dict[str, list[str]]:
    """srt's four lists. On Linux a folder that is denied is empty and writable, like `private`."""
    names = "denyRead", "allowRead", "allowWrite", "denyWrite"
    lists: dict[str, list[str]] = {name: [] for name in names}
    for path, access in mounts.items():
        around = access_to(path.parent, mounts)
        if access == "write":
            lists["allowWrite"].append(str(path))
            if IS_LINUX and any(mounts.get(one) == "read" for one in path.parents):
                # srt mounts what may be read over what may be written. A denial mounts it anew.
                lists["denyRead"].append(str(path))
        elif access == "hide" or (access == "private" and IS_LINUX):
            lists["denyRead"].append(str(path))
        if access == "read" and around != "write":
            lists["allowRead"].append(str(path))
        elif around == "write" and (access == "read" or (access == "hide" and not path.is_dir())):
            # A denial would cover the plugins' data too, so what lies beside that is denied.
            has_data = path.name == "plugins" and mounts.get(path / "data") == "write"
            beside = set(path.iterdir()) - {path / "data"} if has_data else set()
            lists["denyWrite"] += map(str, beside or [path])
    return lists


def _words(
    network: Mapping[str, object],
    files: Mapping[str, list[str]],
    variables: Mapping[str, str],
    ports: list[int],
) -> list[str]:
    # On a Mac, the weaker isolation lets programs check certificates through trustd.
    settings = {"network": network, "filesystem": files, "enableWeakerNetworkIsolation": True}
    given = {"settings": settings, "nodeOptions": variables.get("NODE_OPTIONS", "")}
    script = "".join(_FORWARD.format(port=port) for port in ports) + _ENTER
    env = "/usr/bin/env", f'NODE_OPTIONS=--require="{_START}"', f"LAYERED_SRT={json.dumps(given)}"
    return [*env, shutil.which("srt") or "srt", "--", "/bin/sh", "-c", script, "sh"]


def prefix(
    bounds: Bounds, settings: SandboxSettings, variables: Mapping[str, str], argv: list[str]
) -> list[str]:
    hosts = hosts_for(settings.hosts or [], bounds.model_hosts, variables)
    ports = sorted({int(found[1]) for found in map(_LOOPBACK.fullmatch, hosts) if found})
    network = {
        "allowedDomains": [*hosts, *(f"127.0.0.1:{port}" for port in ports)],
        "deniedDomains": [],
        "allowAllUnixSockets": IS_LINUX,  # There the mounts hide each one that leads out.
        "allowLocalBinding": not IS_LINUX,  # A Mac's sandbox has no loopback of its own.
    }
    programs = [os.path.realpath(path) for path in map(shutil.which, ("srt", "socat")) if path]
    files = _files(mounts_for(bounds, settings, variables, [*argv, *programs]))
    env, *rest = _words(network, files, variables, ports if IS_LINUX else [])
    hidden = hidden_variables(variables, settings, bounds.shown)
    return [env, *(word for name in hidden for word in ("-u", name)), *rest]
