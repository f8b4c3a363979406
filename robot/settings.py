"""The daemon's settings file."""

from typing import Annotated

from msgspec import Meta

from policy.guard import GuardSettings
from policy.settings_file import Settings

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00\n]*$")]


class RecordingSettings(Settings, frozen=True):
    quota_mb: Annotated[int, Meta(ge=1)] = 10_000  # past it the oldest recordings are deleted, and `status` says so
    keep_free_mb: Annotated[int, Meta(ge=0)] = 500  # no recording begins on a disk with less


class RobotSettings(Settings, frozen=True):
    port: Name = "/dev/kobuki"
    camera: Name | None = None  # an OpenNI URI or an .oni file; by default the first camera found
    policy: Name | None = None  # a file or a shipped policy's name; by default the shipped one
    max_steps: Annotated[int, Meta(ge=1, le=100_000)] = 600
    guard: GuardSettings = GuardSettings()
    recording: RecordingSettings = RecordingSettings()
