"""Keeps other web pages and other users out: Host, Origin and the token."""

import ipaddress
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from layered.messages import _


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def failure(status: int, problem: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse(
        {"success": False, "error": problem.encode(errors="replace").decode()}, status, headers
    )


@dataclass(frozen=True, slots=True)
class Access:
    token: str | None
    hosts: list[str]  # Names allowed besides those of loopback.
    any_address: bool  # DNS rebinding needs a name, so a bare address is safe.

    def allows(self, host: str) -> bool:
        if host.startswith("["):  # An IPv6 address.
            name = host[1:].partition("]")[0].lower()
        else:
            name = host.partition(":")[0].lower()
        try:
            return ipaddress.ip_address(name).is_loopback or self.any_address
        except ValueError:
            return name == "localhost" or name in self.hosts


def _carries_token(headers: Headers, token: str) -> bool:
    scheme, __, credentials = headers.get("authorization", "").partition(" ")
    bearer = credentials.strip() if scheme.lower() == "bearer" else ""
    api_key = headers.get("x-api-key", "")
    return any(
        secrets.compare_digest(given.encode(), token.encode()) for given in (bearer, api_key)
    )


def _refusal(access: Access, path: str, headers: Headers) -> JSONResponse | None:
    host = headers.get("host", "")
    if not access.allows(host):
        return failure(403, _("this Host is not allowed; see `layered serve --allow-host`"))
    if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
        return failure(403, _("this Origin is not allowed"))
    if access.token and path.startswith("/api") and not _carries_token(headers, access.token):
        return failure(401, _("the token is missing or wrong"), {"WWW-Authenticate": "Bearer"})
    return None


def behind_gate(app: ASGIApp, access: Access) -> ASGIApp:
    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = scope["type"] == "http" and _refusal(access, scope["path"], Headers(scope=scope))
        await (refusal or app)(scope, receive, send)

    return gate
