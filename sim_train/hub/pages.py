"""The owner's half of the server: one page with no scripts, in which every name is escaped."""

import hmac
import math
import shutil
from datetime import datetime, timezone
from http import HTTPStatus
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

import anyio
import anyio.to_process
import jinja2
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from sim_train.hub import access, overview
from sim_train.hub.recordings import make_video
from sim_train.hub.settings import MB, HubSettings
from sim_train.hub.store import NotFoundError, Store

TEMPLATES = Path(__file__).parent / "templates"
EPISODES_A_PAGE = 24
YEAR_S = 365 * 86_400
HEADERS = {
    "content-security-policy": "default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}

Action = Literal["right", "wrong", "unjudge", "withhold", "include", "delete"]


def act(store: Store, robot: str, episode: str, action: Action) -> None:
    if action == "delete":
        store.delete(robot, episode)
    elif action in ("withhold", "include"):
        store.mark(robot, episode, "withheld", action == "withhold")
    else:
        store.mark(robot, episode, "verdict", None if action == "unjudge" else action)


def router(store: Store, settings: HubSettings) -> APIRouter:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    templates.filters |= {
        "moment": lambda at_s: f"{datetime.fromtimestamp(at_s):%Y-%m-%d %H:%M}",
        "date": lambda day: f"{datetime.fromtimestamp(day * 86_400, timezone.utc):%Y-%m-%d}",
        "number": "{:,}".format,
        "style": lambda result: "is-" + result.replace(" ", "-"),
    }
    template, filming = templates.get_template("page.html"), anyio.CapacityLimiter(1)
    cookie = f"__Host-turtleseek-{access.read_address(store).port}"  # browsers share cookies between ports

    def owner(request: Request) -> None:
        token = request.query_params.get("token") or request.cookies.get(cookie, "")
        if not hmac.compare_digest(token.encode(), access.page_token(store).encode()):
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "open the link that `turtleseek hub link` prints on the hub")
        if request.method == "POST" and request.headers.get("origin") != str(request.base_url).rstrip("/"):
            raise HTTPException(HTTPStatus.FORBIDDEN, "changes are taken only from the hub's own page")

    routes = APIRouter(dependencies=[Depends(owner)])

    @routes.get("/")
    def page(
        token: str = "", robot: str = "", policy_sha256: str = "", result: str = "", page: int = 1, watch: int = 0
    ) -> Response:
        if token:  # it moves from the address bar into a cookie
            response = RedirectResponse("/", HTTPStatus.SEE_OTHER)
            response.set_cookie(cookie, token, YEAR_S, secure=True, httponly=True, samesite="lax")
            return response
        choice, page = overview.Choice(robot, policy_sha256, result), max(page, 1)
        total, episodes = overview.episodes(store, choice, (page - 1) * EPISODES_A_PAGE, EPISODES_A_PAGE)
        free_mb = shutil.disk_usage(store.folder).free // MB

        def query(**changes: object) -> str:
            return "?" + urlencode({key: value for key, value in (choice._asdict() | changes).items() if value})

        html = template.render(
            robots=access.robots(store),
            histories=overview.histories(store),
            news=overview.news(store),
            published=store.published(),
            published_photo=store.published(takes_goal=True),
            unjudged=overview.episodes(store, overview.Choice(result="claimed"), 0, 0)[0],
            results=overview.RESULTS,
            settings=settings,
            free_mb=free_mb,
            choice=choice,
            episodes=episodes,
            total=total,
            page=page,
            watch=watch,
            pages=math.ceil(total / EPISODES_A_PAGE),
            query=query,
        )
        return HTMLResponse(html, headers=HEADERS)

    @routes.get("/style.css")
    def style() -> Response:
        return FileResponse(TEMPLATES / "style.css")

    @routes.get("/episodes/{robot}/{episode}/poster.jpg")
    def poster(robot: str, episode: str) -> Response:
        store.find(robot, episode)
        return _file(store.poster_path(robot, episode))

    @routes.get("/episodes/{robot}/{episode}/recording.mcap")
    def recording(robot: str, episode: str) -> Response:
        store.find(robot, episode)
        return _file(store.episode_path(robot, episode), f"{episode}.mcap")

    @routes.get("/episodes/{robot}/{episode}/video.mp4")
    async def video(robot: str, episode: str) -> Response:
        if not (await run_in_threadpool(store.find, robot, episode))["steps"]:
            raise NotFoundError("the episode has no steps to show")
        path = store.video_path(robot, episode)
        if not path.exists():
            await anyio.to_process.run_sync(make_video, store.episode_path(robot, episode), path, limiter=filming)
        return _file(path)

    @routes.post("/episodes/{robot}/{episode}/{action}")
    def change(robot: str, episode: str, action: Action, request: Request) -> Response:
        act(store, robot, episode, action)
        return RedirectResponse(f"/?{request.url.query}", HTTPStatus.SEE_OTHER)

    return routes


def _file(path: Path, saved_as: str | None = None) -> Response:
    if not path.exists():
        raise NotFoundError("the hub does not have that file")
    return FileResponse(path, filename=saved_as, headers={"cache-control": "private, no-cache"})
