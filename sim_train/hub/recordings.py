"""Reads uploaded files. The hub does so in worker processes, where a bad file costs neither its life nor its speed."""

import resource
import time
from pathlib import Path

import cv2
import numpy as np
from mcap.stream_reader import StreamReader

from policy.episode import Episode, Outcome
from policy.errors import InputError
from policy.record import MAX_RECORD_BYTES, read_episode
from sim_train.adapt import archive
from sim_train.hub.store import Summary
from sim_train.video import VIEW_PX, film, inset_goal

MAX_STEPS = 20_000  # 83 minutes, and 0.6 GB of a trainer's memory
MAX_TEXT = 200
YEAR_2100_S = 4_102_444_800
WORKER_BYTES = 4 << 30
VIDEOS_KEPT = 200


def examine(path: Path) -> tuple[Summary, bytes]:
    """What to index, and a JPEG of the last thing seen. A file that is no sound recording gets a reason."""
    try:
        episode = read_episode(path)
        _check(episode, path)
        poster = _poster(episode) if episode.steps else b""
    except OSError:
        raise  # the hub's own disk is at fault, and so the robot should send it again
    except Exception as error:  # whatever a stranger's file makes a decoder raise
        reason = str(error) if isinstance(error, InputError) else f"unreadable ({error!r})"
        return Summary(time.time(), set_aside=reason.removeprefix(f"{path}: ")[:MAX_TEXT]), b""
    about = episode.beginning
    texts = (text[:MAX_TEXT] for text in (about.policy_name, about.policy_sha256, about.trial))
    ending = episode.ending.outcome.value, len(episode.steps)
    return Summary._make((episode.started_unix_ns / 1e9, *texts, *ending, "")), poster


def _poster(episode: Episode) -> bytes:
    rgb = episode.steps[-1].image[..., :3]
    if episode.beginning.goal is not None:
        rgb = cv2.resize(rgb, VIEW_PX)
        inset_goal(rgb, episode.beginning.goal)
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


def examine_confined(path: Path) -> tuple[Summary, bytes]:
    """For a worker process, whose memory it limits for good: a few bytes can unpack to any size."""
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if hard == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (WORKER_BYTES, hard))
    return examine(path)


def _check(episode: Episode, path: Path) -> None:
    if episode.ending.outcome is Outcome.CUT:
        _check_whole(path)
    if not 0 <= episode.started_unix_ns < YEAR_2100_S * 10**9:
        raise InputError("its starting time is impossible")
    if len(episode.steps) > MAX_STEPS:
        raise InputError(f"it has over {MAX_STEPS} steps")
    if not all(np.isfinite([step.time_s, step.captured_s, step.found_logit, *step.q]).all() for step in episode.steps):
        raise InputError("it holds times or values that are not finite")
    if episode.steps:
        archive.check(episode)


def _check_whole(path: Path) -> None:
    """A robot closes a recording that a power cut ended, so one that cannot be read to its end was damaged since."""
    with path.open("rb") as file:
        try:
            for _ in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                pass
        except Exception as error:
            raise InputError(f"damaged or cut short near byte {file.tell()}") from error


def make_video(recording: Path, video: Path) -> None:
    """Only the latest few are kept, since any can be made again."""
    video.parent.mkdir(exist_ok=True)
    for old in sorted(video.parent.glob("*.mp4"), key=lambda path: path.stat().st_mtime)[:-VIDEOS_KEPT]:
        old.unlink(missing_ok=True)
    film(read_episode(recording), video)
    if not recording.exists():  # it was deleted meanwhile
        video.unlink(missing_ok=True)
