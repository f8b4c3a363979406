"""What `turtleseek hub --config` reads."""

from typing import Annotated

from msgspec import Meta

from policy.settings_file import Settings

MB = 10**6


class HubSettings(Settings, frozen=True):
    listen: str = "0.0.0.0"  # every network; "127.0.0.1" keeps the hub to this computer
    port: Annotated[int, Meta(ge=0, le=65535)] = 8765  # 0 takes any free one
    name: Annotated[str, Meta(pattern=r"(?a)\A[\w.:-]*\Z")] = ""  # by which robots find it; by default the computer's
    max_episode_mb: Annotated[int, Meta(ge=1)] = 2500  # room for 1,500 steps of full-size pictures, however noisy
    robot_mb_per_day: Annotated[int, Meta(ge=1)] = 200_000  # a day of full-size pictures
    robot_requests_per_minute: Annotated[int, Meta(ge=1)] = 1200  # an upload takes two
    keep_free_mb: Annotated[int, Meta(ge=0)] = 1000  # uploads are refused before the disk has less
    finetune_every_hours: Annotated[float, Meta(ge=0, le=1e5)] = 24.0  # 0 leaves it to `turtleseek finetune`
