"""An episode as an MCAP file of ROS 2 messages. A file that is cut at any byte still gives back its intact part."""

import math
import struct
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import msgspec
import numpy as np
import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from mcap_ros2.decoder import DecoderFactory
from mcap_ros2.writer import Writer

from policy.episode import Beginning, Ending, Episode, Event, FullSize, Outcome, Step
from policy.errors import InputError
from policy.goal import GOAL_SHAPE
from policy.guard import GuardSettings
from policy.record_messages import FULL_SIZE, GOAL, TOPICS, schema

# A reader that knows no goals would take a search for a photo as one for the pyramid, so only those get a new version.
FORMAT_VERSION, GOAL_FORMAT_VERSION = "1", "2"
CHUNK_BYTES = 8192  # less than a colour picture, which therefore closes its step's chunk and sends it to the file
MAX_RECORD_BYTES = 1 << 24

Parts = Iterator[tuple[str, int, Any]]  # (topic, time, message) and (name, 0, metadata)


class RecordWriter:
    """Writes one episode. Flushing and syncing `file` are left to the caller."""

    def __init__(self, file: BinaryIO, beginning: Beginning, started_unix_ns: int) -> None:
        self._began_s, self._started_ns = beginning.time_s, started_unix_ns
        self._writer = Writer(file, chunk_size=CHUNK_BYTES)
        self._schemas = {name: self._writer.register_msgdef(*schema(name)) for name in dict.fromkeys(TOPICS.values())}
        about = {
            "format_version": FORMAT_VERSION if beginning.goal is None else GOAL_FORMAT_VERSION,
            "started_unix_ns": str(started_unix_ns),
            "monotonic_s": repr(beginning.time_s),
            "policy_name": beginning.policy_name,
            "policy_sha256": beginning.policy_sha256,
            "guard": msgspec.json.encode(beginning.guard).decode(),
            "trial": beginning.trial,
        }
        self._writer.add_metadata("turtleseek.beginning", about)
        if beginning.goal is not None:
            self.add_message(GOAL, started_unix_ns, _image(self._header(self._began_s, ""), beginning.goal, "rgb8"))

    def add(self, entry: Step | Event | Ending | FullSize) -> None:
        """An `Ending` completes the file."""
        if isinstance(entry, FullSize):
            messages = self._full_size(entry)
        else:
            messages = self._step(entry) if isinstance(entry, Step) else {"/events": {"data": _in_words(entry)}}
        for topic, message in messages.items():
            self.add_message(topic, self._unix_ns(entry.time_s), message)
        if isinstance(entry, Ending):
            self._writer.add_metadata("turtleseek.ending", {"outcome": entry.outcome.value})
            self._writer.finish()

    def add_message(self, topic: str, at_ns: int, message: Any) -> None:
        self._writer.write_message(topic, self._schemas[TOPICS[topic]], message, at_ns)

    def _unix_ns(self, time_s: float) -> int:
        return self._started_ns + round((time_s - self._began_s) * 1e9)

    def _header(self, time_s: float, frame: str) -> dict[str, Any]:
        sec, nanosec = divmod(self._unix_ns(time_s), 10**9)
        return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}

    def _full_size(self, pair: FullSize) -> dict[str, dict[str, Any]]:
        header = self._header(pair.captured_s, "camera_rgb_optical_frame")
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(pair.rgb, cv2.COLOR_RGB2BGR))[1]
        files = {"jpeg": jpeg, "png": cv2.imencode(".png", pair.depth_mm)[1]}
        messages = ({"header": header, "format": name, "data": data.tobytes()} for name, data in files.items())
        return dict(zip(FULL_SIZE, messages, strict=True))

    def _step(self, step: Step) -> dict[str, dict[str, Any]]:
        camera = self._header(step.captured_s, "camera_rgb_optical_frame")
        x, y, yaw = step.pose
        pose = {"position": {"x": x, "y": y}, "orientation": {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}}
        return {
            "/policy/decision": {
                "header": self._header(step.time_s, "base_footprint"),
                "motion": step.motion.tolist(),
                "q": step.q.tolist(),
                "action": int(step.action),
                "found_logit": float(step.found_logit),
                "found": bool(step.found),
                "chosen": _twist(*step.chosen),
            },
            "/cmd_vel": _twist(*step.carried_out),
            "/odom": {
                "header": self._header(step.time_s, "odom"),
                "child_frame_id": "base_footprint",
                "pose": {"pose": pose},
                "twist": {"twist": _twist(*step.motion[2:])},
            },
            "/camera/depth": _image(camera, step.depth_mm, "16UC1"),
            "/policy/input/nearness": _image(camera, step.image[..., 3], "mono8"),
            "/policy/input/rgb": _image(camera, step.image[..., :3], "rgb8"),  # last: it marks the step as whole
        }


def _in_words(entry: Event | Ending) -> str:
    return entry.text if isinstance(entry, Event) else f"ended: {entry.outcome.value}"


def _twist(v_mps: float, w_radps: float) -> dict[str, Any]:
    return {"linear": {"x": float(v_mps)}, "angular": {"z": float(w_radps)}}


def _image(header: dict[str, Any], pixels: np.ndarray, encoding: str) -> dict[str, Any]:
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes}
    return {"header": header, "encoding": encoding, "data": pixels.tobytes(), **size}


def read_episode(path: Path) -> Episode:
    """All of a recording up to its first damaged byte. One that stops short of its ending has the outcome `cut`.

    Full-size pictures are passed over, one at a time.
    """
    with _opened(path) as opened:
        return _episode(*opened)


def read_beginning(path: Path) -> Beginning:
    with _opened(path) as (beginning, _, _):
        return beginning


def mend(path: Path, file: BinaryIO) -> None:
    """Writes the intact part of a recording to `file`, with the ending and the index that other readers need."""

    def passing_on_full_size(parts: Parts) -> Parts:
        for part in parts:
            if part[0] in FULL_SIZE:
                writer.add_message(*part)
            yield part

    with _opened(path, TOPICS) as (beginning, started_ns, parts):
        writer = RecordWriter(file, beginning, started_ns)
        episode = _episode(beginning, started_ns, passing_on_full_size(parts))
    entries: list[Step | Event | Ending] = [*episode.steps, *episode.events, episode.ending]
    for entry in entries:
        writer.add(entry)


@contextmanager
def _opened(path: Path, topics: Container[str] = TOPICS.keys() - FULL_SIZE) -> Iterator[tuple[Beginning, int, Parts]]:
    """The beginning, its time in Unix nanoseconds, and all that follows it."""
    with path.open("rb") as file:
        parts = _intact_parts(file, topics)
        name, _, about = next(parts, ("", 0, dict[str, str]()))
        if name != "turtleseek.beginning":
            raise InputError(f"{path}: not a turtleseek recording, or cut before its first step")
        if (version := about.get("format_version")) not in (FORMAT_VERSION, GOAL_FORMAT_VERSION):
            known = f"{FORMAT_VERSION} and {GOAL_FORMAT_VERSION}"
            raise InputError(f"{path}: recording format {version}, but this turtleseek reads formats {known}")
        try:
            goal = _goal(parts) if version == GOAL_FORMAT_VERSION else None
            yield _beginning(about, goal), int(about["started_unix_ns"]), parts
        except (KeyError, ValueError, AttributeError, msgspec.MsgspecError) as error:
            raise InputError(f"{path}: a malformed recording ({error!r})") from error


def _intact_parts(file: BinaryIO, topics: Container[str]) -> Parts:
    """It reads from the front, since a cut file has no index."""
    schemas, channels, decoders = {}, {}, DecoderFactory()
    damage = McapError, struct.error, zstandard.ZstdError, ValueError, KeyError, OverflowError, MemoryError
    with suppress(*damage):
        for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
            if isinstance(record, records.Metadata):
                yield record.name, 0, record.metadata
            elif isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, decoders.decoder_for("cdr", schemas[record.schema_id])
            elif isinstance(record, records.Message):
                topic, decode = channels[record.channel_id]
                if decode and topic in topics:
                    yield topic, record.log_time, decode(record.data)


def _goal(parts: Parts) -> np.ndarray | None:
    """It is the first message, so a file that was cut before it has no steps either."""
    if not (part := next(parts, None)):
        return None
    if part[0] != GOAL:
        raise KeyError(GOAL)
    return np.frombuffer(part[2].data, np.uint8).reshape(GOAL_SHAPE)


def _beginning(about: dict[str, str], goal: np.ndarray | None) -> Beginning:
    began_s, guard = float(about["monotonic_s"]), msgspec.json.decode(about["guard"], type=GuardSettings)
    return Beginning(began_s, about["policy_name"], about["policy_sha256"], guard, about.get("trial", ""), goal)


def _episode(beginning: Beginning, started_ns: int, parts: Parts) -> Episode:
    began_s = beginning.time_s
    steps: list[Step] = []
    events: list[Event] = []
    latest: dict[str, Any] = {}
    for topic, at_ns, message in parts:
        latest[topic] = message
        time_s = began_s + (at_ns - started_ns) / 1e9
        if topic == "/policy/input/rgb":
            steps.append(_step(latest, time_s, at_ns))
        elif topic == "/events":
            events.append(Event(time_s, message.data))
    # The outcome is taken from the closing event, which has a checksum; the metadata repeats it for other tools.
    outcome = next((one for one in Outcome if events and events[-1].text == _in_words(Ending(0, one))), None)
    if outcome:
        ending = Ending(events.pop().time_s, outcome)
    else:
        ending = Ending(steps[-1].time_s if steps else began_s, Outcome.CUT)
    return Episode(started_ns, beginning, steps, events, ending)


def _step(latest: dict[str, Any], time_s: float, at_ns: int) -> Step:
    def pixels(topic: str, dtype: type) -> np.ndarray:
        image = latest[topic]
        return np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1)

    decision, carried_out, pose = latest["/policy/decision"], latest["/cmd_vel"], latest["/odom"].pose.pose
    stamp = latest["/policy/input/rgb"].header.stamp
    return Step(
        time_s=time_s,
        captured_s=time_s + (stamp.sec * 10**9 + stamp.nanosec - at_ns) / 1e9,
        image=np.dstack((pixels("/policy/input/rgb", np.uint8), pixels("/policy/input/nearness", np.uint8))),
        motion=np.array(decision.motion, np.float32),
        depth_mm=pixels("/camera/depth", np.uint16)[..., 0],
        q=np.array(decision.q, np.float32),
        action=decision.action,
        found_logit=decision.found_logit,
        found=decision.found,
        chosen=(decision.chosen.linear.x, decision.chosen.angular.z),
        carried_out=(carried_out.linear.x, carried_out.angular.z),
        pose=(pose.position.x, pose.position.y, 2 * math.atan2(pose.orientation.z, pose.orientation.w)),
    )
