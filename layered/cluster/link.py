"""The connection to Temporal. Its event loop has a thread of its own, so callers just block."""

import asyncio
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RetryConfig, RPCError, RPCStatusCode, TLSConfig
from temporalio.worker import Worker

from layered.contracts.markdown.text import shorten
from layered.errors import LayeredError
from layered.messages import N_, _
from layered.settings.schema import NAME, ClusterSettings
from layered.store.workspace import Workspace

T = TypeVar("T")
RPC_TIMEOUT = timedelta(seconds=10)
RETRY_S = 0.5
_CONNECT_S = 15


def is_gone(error: RPCError) -> bool:
    """Whether Temporal says that the thing does not exist. Any other error may be temporary."""
    return error.status == RPCStatusCode.NOT_FOUND


class Link:
    def __init__(self, ws: Workspace, address: str) -> None:
        if not re.fullmatch(r"[^\s/]+:\d+", address):
            raise LayeredError(
                _("{address!r} is not HOST:PORT", address=address),
                fix=_("write --cluster localhost:7233"),
            )
        # Silence the SDK's log: what goes wrong is reported once, in our words.
        logging.getLogger("temporalio").addHandler(logging.NullHandler())
        self.address = address
        self._loop = asyncio.new_event_loop()
        self._workers: list[tuple[Worker, Future[None]]] = []
        threading.Thread(target=self._loop.run_forever, name="temporal", daemon=True).start()
        settings = ws.settings.cluster
        key = os.environ.get(settings.api_key_env) or None
        tls = _tls(ws, settings) or bool(key)
        try:
            self.client = self.start(self._connect(settings.namespace, key, tls)).result(_CONNECT_S)
        except (RuntimeError, RPCError, TimeoutError, ValueError) as error:
            raise self._refusal(error, ws) from error

    async def _connect(self, namespace: str, key: str | None, tls: TLSConfig | bool) -> Client:
        client = await Client.connect(
            self.address,
            namespace=namespace,
            api_key=key,
            tls=tls,
            retry_config=RetryConfig(max_retries=2),
            runtime=Runtime(telemetry=TelemetryConfig(logging=None)),
        )
        request = DescribeNamespaceRequest(namespace=namespace)
        await client.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)
        return client

    def _refusal(self, error: Exception, ws: Workspace) -> LayeredError:
        settings = ws.settings.cluster
        table = _("under [cluster] in {path}", path=ws.shown(NAME))
        if isinstance(error, RPCError) and is_gone(error):
            text = N_("Temporal at {address} has no namespace {namespace!r}")
            fix = _("create it, or set `namespace` {table}", table=table)
            problem = _(text, address=self.address, namespace=settings.namespace)
            return LayeredError(problem, fix=fix)
        known = re.search("Connection refused|dns error|[Cc]ertificate\\(?[\\w ]*", str(error))
        cause = known[0] if known else shorten(str(error), 300) or _("no answer")
        fix = _(
            "start it (`temporal server start-dev`), or check the address, "
            "${api_key_env} and `tls` {table}; no task was touched",
            api_key_env=settings.api_key_env,
            table=table,
        )
        return LayeredError(
            _("Temporal at {address} cannot be used: {cause}", address=self.address, cause=cause),
            fix=fix,
        )

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def persist(
        self, call: Callable[..., Coroutine[Any, Any, object]], gives_up: Callable[[], object]
    ) -> bool:
        """Make a call until it works. False if its subject is gone, or the caller `gives_up`."""
        while True:
            try:
                self.start(call(rpc_timeout=RPC_TIMEOUT)).result()
                return True
            except RPCError as error:
                if is_gone(error) or gives_up():
                    return False
                time.sleep(RETRY_S)

    def serve(self, make: Callable[[], Worker]) -> None:
        """Run one of Temporal's workers, which must be made on the loop."""

        async def made() -> Worker:
            return make()

        worker = self.start(made()).result()
        self._workers.append((worker, self.start(worker.run())))

    def check(self) -> None:
        """Raise if a worker has stopped because Temporal refuses it for good."""
        for __, running in self._workers:
            if running.done() and (error := running.exception()):
                cause = shorten(str(error.__cause__ or error), 300)
                text = N_("Temporal at {address} refuses to go on: {cause}")
                problem = _(text, address=self.address, cause=cause)
                raise LayeredError(problem, fix=_("mend that, and start again; nothing is lost"))

    def close(self) -> None:
        """Shut the workers down and cancel the loop's tasks.

        The wait is short, so that a server that cannot be reached holds nothing up.
        """

        async def end() -> None:
            if ending := [asyncio.create_task(worker.shutdown()) for worker, __ in self._workers]:
                await asyncio.wait(ending, timeout=3)
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

        with suppress(TimeoutError):
            self.start(end()).result(5)


def _tls(ws: Workspace, settings: ClusterSettings) -> TLSConfig | bool:
    def read(name: str) -> bytes | None:
        try:
            return (ws.root / Path(name).expanduser()).read_bytes() if name else None
        except OSError as error:
            problem = _("cannot read {name}: {strerror}", name=name, strerror=error.strerror)
            fix = _("correct it under [cluster]")
            raise LayeredError(problem, fix=fix, where=ws.shown(NAME)) from error

    if not (settings.ca or settings.cert):
        return settings.tls
    return TLSConfig(
        server_root_ca_cert=read(settings.ca),
        client_cert=read(settings.cert),
        client_private_key=read(settings.key),
    )
