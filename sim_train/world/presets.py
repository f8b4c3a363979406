"""The benchmark's kinds of office, and the settings that vary them."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from policy import body
from policy.settings_file import Settings

FIRST_UNSEEN_SEED = 1_000_000  # seeds from here up are never trained on

PresetName = Literal["office", "large", "people", "limited", "sprawl"]
Share = Annotated[float, Meta(ge=0, le=1)]
FloorShare = Annotated[float, Meta(ge=0, le=0.2)]


class WorldSettings(Settings, frozen=True):
    """A pair is a range from which each episode draws. The defaults are the benchmark's."""

    robot_height_m: Annotated[float, Meta(ge=0.3, le=1.5)] = body.HEIGHT_M
    furnished_share: tuple[FloorShare, FloorShare] = (0.07, 0.15)  # of the floor
    panel_share: Share = 0.2  # offices with glass or black panels
    step_share: Share = 0.08  # offices with a step down
    glossy_share: Share = 0.35  # offices with a glossy floor
    target_share: Share = 1.0  # offices that hold the target at all; 0 tests for false claims


class Preset(msgspec.Struct, frozen=True):
    side_m: tuple[float, float] = (6, 10)
    rooms: tuple[int, int] = (2, 6)
    corridors: tuple[int, int] = (0, 0)
    people: tuple[int, int] = (0, 0)
    path_m: tuple[float, float] = (2, 100)  # from the start to the target
    max_steps: int = 600
    ragged: bool = False  # walls and posts as a laser scan leaves them
    fixed_seed: int = -1  # if set, only the target moves between episodes, and touching it is success
    boxes: int = 384  # room for this many


PRESETS: dict[PresetName, Preset] = {
    "office": Preset(),
    "large": Preset(side_m=(10, 16), rooms=(5, 10), corridors=(1, 2), max_steps=1500, boxes=768),
    "people": Preset(people=(1, 3)),
    "limited": Preset(side_m=(6, 6), rooms=(3, 3), path_m=(1, 100), max_steps=150, fixed_seed=3),
    # Not a benchmark: it stands in for scanned buildings in training, so that no real scan is trained on.
    "sprawl": Preset(
        side_m=(9, 22),
        rooms=(3, 12),
        corridors=(0, 2),
        path_m=(2, 10),
        max_steps=1500,
        ragged=True,
        boxes=1536,
    ),
}
