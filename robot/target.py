"""What the robot is to find: the object in a picture that is kept under `target/` in the state folder, or the pyramid.

Commands read the photo and write the small picture here. A daemon follows between episodes, and after a restart.
"""

import math
from pathlib import Path
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from policy.durable import sync_to_disk, write_atomically
from policy.errors import InputError
from policy.file import sha256
from policy.folder_lock import locked_folder
from policy.goal import GOAL_SHAPE, read_goal
from policy.stored import read_stored
from robot.state_folder import share_folder

FOLDER = "target"
PYRAMID = "pyramid"
GOAL_BYTES = math.prod(GOAL_SHAPE)
ENLARGED = 5  # a whole number, so that the saved picture shrinks to the same goal again


class Target(msgspec.Struct, frozen=True):
    name: str
    pixels: Annotated[bytes, msgspec.Meta(min_length=GOAL_BYTES, max_length=GOAL_BYTES)]
    format_version: Literal[1] = 1

    @classmethod
    def of(cls, name: str, goal: np.ndarray) -> "Target":
        return cls("".join(letter if letter.isprintable() else "?" for letter in name), goal.tobytes())

    @classmethod
    def in_photo(cls, path: Path) -> "Target":
        return cls.of(path.name, read_goal(path))

    @property
    def goal(self) -> np.ndarray:
        return np.frombuffer(self.pixels, np.uint8).reshape(GOAL_SHAPE)

    def png(self) -> bytes:
        return cv2.imencode(".png", self.goal[..., ::-1].repeat(ENLARGED, 0).repeat(ENLARGED, 1))[1].tobytes()


def goal_of(target: Target | None) -> np.ndarray | None:
    return target.goal if target else None


def name_of(target: Target | None) -> str:
    return target.name if target else PYRAMID


def sha256_of(target: Target | None) -> str:
    return sha256(target.pixels) if target else ""


def mismatch(policy_name: str, takes_goal: bool, target: Target | None) -> str:
    """Why that policy must not search for this target, if it must not."""
    if takes_goal and not target:
        return (
            f"policy {policy_name} needs a photo of its target; give --target PHOTO, or see `turtleseek target --help`"
        )
    if target and not takes_goal:
        return f"policy {policy_name} finds only the pyramid, not {target.name}; name no policy, or `photo`"
    return ""


class KeptTarget:
    def __init__(self, state_dir: Path) -> None:
        self._record = state_dir / FOLDER / "target.json"
        self.picture = self._record.with_suffix(".png").absolute()  # only for people to look at

    def read(self) -> Target | None:
        try:
            return read_stored(self._record, Target)
        except (InputError, OSError) as error:
            raise InputError(f"{self._record} cannot be read; set the target again with `turtleseek target`") from error

    def write(self, target: Target | None) -> None:
        """A crash leaves the old target or the new, and never a picture of another than that."""
        share_folder(self._record.parent)
        with locked_folder(self._record.parent, wait=True):
            self.picture.unlink(missing_ok=True)
            sync_to_disk(self._record.parent)
            if target:
                write_atomically(self._record, msgspec.json.encode(target))
                write_atomically(self.picture, target.png())
            else:
                self._record.unlink(missing_ok=True)
                sync_to_disk(self._record.parent)
