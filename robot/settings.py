"""The daemon's settings file."""

from typing import Annotated, Literal

from msgspec import Meta

from policy.guard import GuardSettings
from policy.settings_file import Settings
from robot.sync.runner import SyncSettings

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00\n]*$")]


class RecordingSettings(Settings, frozen=True):
    quota_mb: Annotated[int, Meta(ge=1)] = 10_000  # past it the oldest recordings are deleted, uploaded ones first
    keep_free_mb: Annotated[int, Meta(ge=0)] = 500  # no recording begins on a disk with less
    full_size: bool = False  # also the camera's own pictures, once a step


class RobotSettings(Settings, frozen=True):
    port: Name = "/dev/kobuki"
    camera: Name | None = None  # an OpenNI URI or an .oni file; by default the first camera found
    policy: Name | None = None  # a file or a shipped policy's name; naming one turns updates off
    start_on: Literal["button", "bumper", "boot"] = "button"  # B0 and `start` work whichever is chosen
    wait_for_devices: bool = False  # when they are absent at the start; under systemd it always waits
    computer_battery_low_percent: Annotated[int, Meta(ge=0, le=100)] = 15  # 0 ignores the computer's battery
    max_steps: Annotated[int, Meta(ge=1, le=100_000)] = 600
    verdict_wait_s: Annotated[float, Meta(ge=1, le=3600)] = 5.0  # a collecting robot shows "found" for this long
    guard: GuardSettings = GuardSettings()
    recording: RecordingSettings = RecordingSettings()
    sync: SyncSettings = SyncSettings()
