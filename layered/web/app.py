"""The ASGI application: the routes in their envelope, the event streams and the page."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import msgspec
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp

from layered import __version__
from layered.app.views.page.index import TaskIndex
from layered.app.workspace import Workspace
from layered.contracts.encoding import MAX_BYTES
from layered.errors import LayeredError, StoreError
from layered.messages import Language, _, speaking
from layered.web import assets, buttons, openapi
from layered.web.calls import Call, NotFound, Route
from layered.web.gate import Access, behind_gate, failure
from layered.web.routes import ROUTES, STREAMS
from layered.web.streams import Hub

_LANGUAGES: dict[str, Language] = {"zh": "zh", "en": "en"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _language(request: Request) -> Language | None:
    """The language that the page is shown in. Other callers name none."""
    return _LANGUAGES.get(request.headers.get("layered-language", ""))


async def _body(request: Request, kind: type[msgspec.Struct]) -> msgspec.Struct:
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk[: MAX_BYTES + 1 - len(data)]  # Read on, or the sender misses our answer.
        if len(data) > MAX_BYTES:
            raise HTTPException(413, _("the body is larger than the limit of 1 MiB"))
        return msgspec.json.decode(data or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, ClientDisconnect) as error:
        raise HTTPException(
            400, _("the body is not what this route takes: {error}", error=error)
        ) from None


def _query(request: Request, route: Route) -> msgspec.Struct | None:
    if not route.query:
        return None
    try:
        return msgspec.convert(dict(request.query_params), route.query, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, str(error)) from None


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail, dict(error.headers or {}))
    status = 400
    if isinstance(error, NotFound):
        status = 404
    elif isinstance(error, StoreError | OSError):
        status = 503
    with speaking(language := _language(request)):
        text = str(error).removeprefix(_("{prefix}error: {problem}", prefix="", problem=""))
        return failure(status, buttons.with_buttons(text) if language else text)


class _Api:
    def __init__(self, ws: Workspace, is_closing: Callable[[], bool]) -> None:
        self._ws = ws
        self._index = TaskIndex(ws)
        self._hub = Hub(ws, is_closing)
        self._started = time.monotonic()

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        polling = asyncio.create_task(self._hub.run())
        yield
        polling.cancel()

    def _call(self, request: Request, body: object = None) -> Call:
        return Call(
            self._index,
            request.path_params.get("id", ""),
            body,
            request.headers.get("idempotency-key"),
            self._hub.latest,
        )

    def endpoint(self, routes: dict[str, Route]) -> Callable[[Request], Awaitable[Response]]:
        def answer(request: Request, route: Route, body: object) -> Response:
            call = self._call(request, body)
            with speaking(_language(request)):
                data = msgspec.json.encode({"success": True, "data": route.handle(call)})
            return Response(data, call.status, _HEADERS, "application/json")

        async def handle(request: Request) -> Response:
            route = routes[request.method.replace("HEAD", "GET")]
            body = await _body(request, route.body) if route.body else _query(request, route)
            return await run_in_threadpool(answer, request, route, body)

        return handle

    async def stream(self, request: Request) -> Response:
        last = request.headers.get("last-event-id", "").strip()
        if last and not (last.isdecimal() and len(last) < 18):
            raise HTTPException(400, _("Last-Event-ID is not a number"))
        if "id" in request.path_params:
            entry = await run_in_threadpool(lambda: self._call(request).entry)
            frames = self._hub.task_events(entry.id, int(last or 0))
        else:
            frames = self._hub.workspace_events(int(last) if last else None)
        return StreamingResponse(
            frames, headers=_HEADERS | {"X-Accel-Buffering": "no"}, media_type="text/event-stream"
        )

    async def words(self, request: Request) -> Response:
        found = {"language": self._ws.language, "zh": assets.chinese()}
        return JSONResponse(found, headers=_HEADERS)

    async def root(self, request: Request) -> Response:
        if "text/html" in request.headers.get("accept", ""):
            return FileResponse(assets.FOLDER / "index.html", headers=_HEADERS)
        uptime = round(time.monotonic() - self._started, 3)
        return JSONResponse(
            {"status": "ok", "version": __version__, "uptime": uptime}, headers=_HEADERS
        )


async def _page_file(request: Request) -> Response:
    found = assets.FOLDER / request.path_params["name"]
    if found not in assets.FOLDER.iterdir():
        raise HTTPException(404, _("there is no such file"))
    return FileResponse(found, headers=_HEADERS)


def make_app(ws: Workspace, access: Access, is_closing: Callable[[], bool]) -> ASGIApp:
    api = _Api(ws, is_closing)
    routes = [
        routing.Route("/", api.root),
        routing.Route("/page/words.json", api.words),
        routing.Route("/page/{name}", _page_file),
        routing.Route("/openapi.json", lambda request: JSONResponse(openapi.document())),
    ]
    routes += [routing.Route(openapi.PREFIX + path, api.stream) for path in STREAMS]
    for path in dict.fromkeys(route.path for route in ROUTES):
        here = {route.method: route for route in ROUTES if route.path == path}
        routes.append(routing.Route(openapi.PREFIX + path, api.endpoint(here), methods=here))
    handlers = dict.fromkeys((HTTPException, LayeredError, OSError), _refuse)
    app = Starlette(routes=routes, lifespan=api.lifespan, exception_handlers=handlers)
    app.router.redirect_slashes = False
    return behind_gate(app, access)
