"""Puts the hub together, and serves it over HTTPS."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from policy.errors import InputError
from policy.folder_lock import locked_folder
from sim_train.hub import access, api, pages
from sim_train.hub.schedule import Schedule
from sim_train.hub.settings import HubSettings
from sim_train.hub.store import ConflictError, NotFoundError, Store

MAX_CONNECTIONS = 400  # each may hold a file open too, and 1,024 descriptors is a common limit
LEAVE_S = 5

REFUSALS: dict[type[Exception], HTTPStatus] = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    InputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    ClientDisconnect: HTTPStatus.BAD_REQUEST,
    TimeoutError: HTTPStatus.REQUEST_TIMEOUT,
    OSError: HTTPStatus.INSUFFICIENT_STORAGE,
}


class Hub(NamedTuple):
    store: Store
    server: uvicorn.Server
    listener: socket.socket

    def serve(self) -> None:
        """Until a signal, or until `server.should_exit` is set."""
        self.server.run([self.listener])


@contextmanager
def open_hub(folder: Path, settings: HubSettings, finetune: list[str] | None = None) -> Iterator[Hub]:
    """Makes the folder if need be, and listens. `finetune` is the command that the schedule runs."""
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(folder, create=True)))
        stack.enter_context(locked_folder(folder, busy=f"another hub is serving {folder}"))
        for leftover in (*folder.glob(".*.partial"), *folder.glob("videos/.*.partial")):
            leftover.unlink()
        listener = stack.enter_context(_listen(settings))
        name = settings.name or (socket.gethostname() if settings.listen in ("0.0.0.0", "::") else settings.listen)
        certificate = access.certificate(store)
        access.page_token(store)
        access.save_address(store, access.Address(name, listener.getsockname()[1]))
        config = uvicorn.Config(
            _app(store, settings),
            ssl_certfile=certificate,
            ssl_keyfile=certificate.with_suffix(".key"),
            log_level="warning",  # and so no access log, which would hold the page's token
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=LEAVE_S,
            proxy_headers=False,
            lifespan="off",
            ws="none",
        )
        if finetune and settings.finetune_every_hours:
            schedule = Schedule(store, finetune, 3600 * settings.finetune_every_hours)
            schedule.start()
            stack.callback(schedule.close)
        yield Hub(store, uvicorn.Server(config), listener)


def _listen(settings: HubSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.listen else socket.AF_INET
    try:
        listener = socket.create_server((settings.listen, settings.port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {settings.listen} port {settings.port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each answer waits 40 ms for an ACK
    return listener


def _app(store: Store, settings: HubSettings) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys((HTTPException, *REFUSALS), _refuse))
    app.include_router(api.router(store, settings))
    app.include_router(pages.router(store, settings))
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    """One line. The connection is closed, so that a body that was refused is not read either."""
    if isinstance(error, HTTPException):
        status, reason, headers = error.status_code, error.detail, dict(error.headers or {})
    else:
        status = next(status for kind, status in REFUSALS.items() if isinstance(error, kind))
        reason, headers = str(error) or status.phrase, {}
    if status == HTTPStatus.INSUFFICIENT_STORAGE:
        logging.warning("refused %s: %s", request.url.path, reason)
    return PlainTextResponse(reason, status, headers | {"connection": "close", "x-content-type-options": "nosniff"})
