"""The robots' half of the server, as `policy.sync` describes it. A refusal is decided before any body is read."""

import hashlib
import math
import shutil
import time
from collections import defaultdict
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, TypeVar

import anyio
import anyio.to_process
import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from policy import sync
from policy.durable import partial_in
from policy.marks import Marks
from sim_train.hub import access
from sim_train.hub.recordings import examine_confined
from sim_train.hub.settings import MB, HubSettings
from sim_train.hub.store import NotFoundError, Store

STALL_S = 60.0
UPLOADS_AT_ONCE = 2  # for each robot: the second is for one that came back while its last connection still hangs
READERS = 2

Message = TypeVar("Message")


class Allowance:
    """So much for each robot in each period, refilled evenly."""

    def __init__(self, amount: float, period_s: float) -> None:
        self._amount, self._period_s = amount, period_s
        self._spent: dict[str, tuple[float, float]] = {}

    def left(self, robot: str, now_s: float) -> float:
        spent, then_s = self._spent.get(robot, (0.0, -math.inf))
        return self._amount - max(0.0, spent - (now_s - then_s) * self._amount / self._period_s)

    def spend(self, robot: str, amount: float, now_s: float) -> None:
        self._spent[robot] = self._amount - self.left(robot, now_s) + amount, now_s


class Intake:
    """Admits uploads. Only the event loop calls it, so it needs no lock."""

    def __init__(self, store: Store, settings: HubSettings) -> None:
        self._store, self._settings = store, settings
        self._volume = Allowance(settings.robot_mb_per_day * MB, 86_400)
        self._under_way: dict[str, list[int]] = defaultdict(list)  # their sizes
        self._readers = anyio.CapacityLimiter(READERS)

    def admit(self, robot: str, offer: sync.Offer) -> None:
        settings, promised = self._settings, sum(map(sum, self._under_way.values()))
        if offer.size > settings.max_episode_mb * MB:
            raise HTTPException(413, f"an episode may hold {settings.max_episode_mb} MB at most (max_episode_mb)")
        if offer.size > self._volume.left(robot, time.monotonic()):
            raise HTTPException(403, f"a robot may send {settings.robot_mb_per_day} MB a day (robot_mb_per_day)")
        if shutil.disk_usage(self._store.folder).free - promised - offer.size < settings.keep_free_mb * MB:
            raise HTTPException(507, f"its disk is too full: {settings.keep_free_mb} MB must stay free (keep_free_mb)")
        if len(self._under_way[robot]) >= UPLOADS_AT_ONCE:
            raise HTTPException(429, f"a robot may send {UPLOADS_AT_ONCE} episodes at once")

    async def take(self, robot: str, episode: str, offer: sync.Offer, request: Request) -> sync.Receipt:
        self.admit(robot, offer)
        self._under_way[robot].append(offer.size)
        upload = partial_in(self._store.folder)
        try:
            await _receive(request, offer, upload)
            self._volume.spend(robot, offer.size, time.monotonic())
            summary, poster = await anyio.to_process.run_sync(examine_confined, upload, limiter=self._readers)
            receipt = await run_in_threadpool(self._store.add, robot, episode, offer, upload, summary)
        finally:
            self._under_way[robot].remove(offer.size)
            upload.unlink(missing_ok=True)
        with suppress(OSError):  # the page does without
            await anyio.Path(self._store.poster_path(robot, episode)).write_bytes(poster)
        return receipt


async def _receive(request: Request, offer: sync.Offer, path: Path) -> None:
    digest, size, blocks = hashlib.sha256(), 0, request.stream()
    async with await anyio.open_file(path, "xb") as file:
        while True:
            with anyio.fail_after(STALL_S):
                block = await anext(blocks, b"")
            if not block:
                break
            if (size := size + len(block)) > offer.size:
                raise HTTPException(413, "the file is longer than was offered")
            digest.update(block)
            await file.write(block)
    if digest.hexdigest() != offer.sha256:
        raise HTTPException(422, "the file arrived damaged")


def _message(request: Request, kind: type[Message]) -> Message:
    try:
        return msgspec.json.decode(request.headers.get(sync.MESSAGE, ""), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HTTPException(400, f"the header {sync.MESSAGE} is malformed: {error}") from error


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json")


async def _named(episode: str) -> str:
    if not sync.NAME.match(episode):
        raise HTTPException(400, f"an episode's name is {sync.NAME_RULE}")
    return episode


def router(store: Store, settings: HubSettings) -> APIRouter:
    routes, intake = APIRouter(prefix=sync.API), Intake(store, settings)
    requests = Allowance(settings.robot_requests_per_minute, 60)

    async def known(request: Request) -> str:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (robot := await run_in_threadpool(access.robot_with, store, token)):
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "this robot's token is unknown or revoked; pair it again")
        if requests.left(robot, time.monotonic()) < 1:
            limit = f"a robot may make {settings.robot_requests_per_minute} requests a minute"
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, limit, {"retry-after": "1"})
        requests.spend(robot, 1, time.monotonic())
        return robot

    robots, episodes = Depends(known), Depends(_named)

    @routes.get("/hello")
    def hello(robot: Annotated[str, robots]) -> Response:
        access.note_seen(store, robot)
        return _json(sync.Hello(robot, store.published(), store.published(takes_goal=True)))

    @routes.api_route("/episodes/{episode}", methods=["POST", "PUT"])
    async def upload(robot: Annotated[str, robots], episode: Annotated[str, episodes], request: Request) -> Response:
        offer = _message(request, sync.Offer)
        if receipt := await run_in_threadpool(store.receipt, robot, episode, offer):
            return _json(receipt)
        if request.method == "PUT":
            return _json(await intake.take(robot, episode, offer, request))
        intake.admit(robot, offer)
        return _json(None)

    @routes.put("/episodes/{episode}/marks")
    def marks(robot: Annotated[str, robots], episode: Annotated[str, episodes], request: Request) -> Response:
        store.hear_marks(robot, episode, _message(request, Marks))
        return _json(None)

    @routes.get("/policies/{sha256}", dependencies=[robots])
    def policy(sha256: str) -> Response:
        if not (sync.NAME.match(sha256) and store.policy_path(sha256).exists()):
            raise NotFoundError("it has no such policy")
        return FileResponse(store.policy_path(sha256))

    return routes
