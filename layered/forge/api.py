"""HTTP for both forges: paging, rate limits, and errors that say what to do."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import GenericAlias
from typing import Any, TypeVar

import httpx2
import msgspec

from layered.contracts.markdown.text import shorten
from layered.errors import LayeredError
from layered.forge.address import Address
from layered.messages import _

T = TypeVar("T")
_PAUSES_S = (0.5, 2)  # Before a read is tried again.
_LONGEST_WAIT_S = 65  # For a rate limit. A longer one is an error that names its end.
_PAGE = {"per_page": 100, "limit": 50}  # GitHub's name and most, and Gitea's.


class ForgeError(LayeredError):
    """`is_passing`: the forge is down or rate-limited, so the same call may work later."""

    exit_code = 1

    def __init__(self, problem: str, fix: str, status: int = 0, *, is_passing: bool = False):
        super().__init__(problem, fix=fix)
        self.status = status
        self.is_passing = is_passing


@contextmanager
def unless_refused(*statuses: int) -> Iterator[None]:
    """Leave the block if the forge refuses with one of these. A rate limit is no refusal."""
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise


def _limit_wait_s(response: httpx2.Response) -> float | None:
    """How long a rate limit lasts, or None if the response is none."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 if response.status_code == 429 or "rate limit" in response.text else None


class Api:
    """A path is relative to the repository's, unless it is a whole URL."""

    def __init__(self, address: Address, token: str) -> None:
        self.address = address
        self.token = token
        self._root = f"{address.api}/repos/{address.repository}"
        headers = {"Authorization": f"token {token}", "Accept": "application/json"}
        if address.kind == "github":
            headers["Accept"] = "application/vnd.github+json"
        self._client = httpx2.Client(headers=headers, timeout=30, follow_redirects=True)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, kind: type[T]) -> T:
        return self._decode(self._request("GET", path), kind)

    def text(self, path: str) -> str:
        return self._request("GET", path).text

    def send(self, method: str, path: str, body: dict[str, Any], kind: type[T]) -> T:
        return self._decode(self._request(method, path, json=body), kind)

    def every(self, path: str, kind: type[T], within: str = "", **query: str) -> list[T]:
        """All pages of a list, which may stand `within` a key of each page."""
        found: list[T] = []
        page_kind: Any = GenericAlias(list, kind) | None
        for page in itertools.count(1):
            response = self._request("GET", path, params={**query, **_PAGE, "page": page})
            items: list[T] | None = self._decode(response, page_kind, within)
            found += items or []
            # Some of Gitea's lists have only the count. Its links may name another host.
            total = response.headers.get("x-total-count", "")
            has_more = "next" in response.links or (total.isdecimal() and len(found) < int(total))
            if not items or not has_more:
                break
        return found

    def _decode(self, response: httpx2.Response, kind: type[T], within: str = "") -> T:
        try:
            data = msgspec.json.decode(response.content)
            return msgspec.convert(data[within] if within else data, kind)
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            problem = _("{url} does not answer as that forge's API", url=self.address.api)
            raise ForgeError(problem, _("check `kind` and `url` under [forge]")) from error

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """A write is sent again only after a rate limit, since it may have been carried out."""
        url = path if "://" in path else self._root + path
        for pause_s in (*_PAUSES_S, None):
            try:
                response = self._client.request(method, url, **options)
            except httpx2.HTTPError as error:
                if pause_s is None or method != "GET":
                    raise self._is_down(str(error) or type(error).__name__) from error
                time.sleep(pause_s)
                continue
            wait_s = _limit_wait_s(response)
            if pause_s and wait_s is not None and wait_s <= _LONGEST_WAIT_S:
                time.sleep(wait_s)
            elif pause_s and response.is_server_error and method == "GET":
                time.sleep(pause_s)
            else:
                break
        if not response.is_success:
            raise self._failure(response)
        return response

    def _is_down(self, why: str) -> ForgeError:
        problem = _("{host} cannot be reached: {why}", host=self.address.host, why=why)
        return ForgeError(problem, _("nothing is lost; run the same again later"), is_passing=True)

    def _failure(self, response: httpx2.Response) -> ForgeError:
        status, host = response.status_code, self.address.host
        said = _message_in(response).replace(self.token, "***")
        if response.is_server_error:
            return self._is_down(f"{status} {said}")
        if (wait_s := _limit_wait_s(response)) is not None:
            until = time.strftime("%H:%M", time.localtime(time.time() + wait_s))
            problem = _("{host} limits the rate until {until}", host=host, until=until)
            fix = _("nothing is lost; run the same again later")
            return ForgeError(problem, fix, is_passing=True)
        problem = _("{host} refuses ({status}): {said}", host=host, status=status, said=said)
        fix = ""
        if status == 401:
            fix = _("put a valid token in {variable}", variable=self.address.variables[0])
        elif status in (403, 404):
            fix = _(
                "check that {url} exists, and that the token may use the repository",
                url=str(response.url.copy_with(query=None)),
            )
        return ForgeError(problem, fix, status)


def _message_in(response: httpx2.Response) -> str:
    with suppress(ValueError, AttributeError, TypeError):
        body = response.json()
        details = [e.get("message") if isinstance(e, dict) else e for e in body.get("errors") or []]
        return shorten("; ".join(filter(None, [body.get("message"), *details])), 300)
    return response.reason_phrase
