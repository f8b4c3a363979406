"""The simulator's settings. A pair is a range from which each episode draws. The defaults are the benchmark's."""

from typing import Annotated, Literal

from msgspec import Meta

from policy.observation import HEIGHT, WIDTH
from policy.settings_file import Settings
from sim_train.world.presets import PresetName, Share, WorldSettings

Delay = Annotated[float, Meta(ge=0, le=0.25)]
Lag = Annotated[float, Meta(ge=0, le=1)]
Gain = Annotated[float, Meta(ge=0.3, le=1.5)]
Tilt = Annotated[float, Meta(ge=-8, le=8)]
Fov = Annotated[float, Meta(ge=40, le=90)]
Metres = Annotated[float, Meta(ge=0.1, le=20)]
Amount = Annotated[float, Meta(ge=0, le=20)]
Weight = Annotated[float, Meta(ge=-1e4, le=1e4)]
RendererName = Literal["builtin", "mujoco", "unity"]

EDITOR = "editor"


class BaseSettings(Settings, frozen=True):
    dead_time_s: tuple[Delay, Delay] = (0.02, 0.25)  # from a decision to the wheels
    lag_s: tuple[Lag, Lag] = (0.04, 0.15)
    speed_gain: tuple[Gain, Gain] = (0.85, 1.05)
    turn_gain: tuple[Gain, Gain] = (0.7, 1.05)
    slip: tuple[Share, Share] = (0.0, 0.04)  # of the wheels' travel, which odometry counts and the robot does not make
    gyro_gain: tuple[Gain, Gain] = (0.994, 1.006)


class CameraSettings(Settings, frozen=True):
    height_m: tuple[Metres, Metres] = (0.27, 0.33)
    tilt_deg: tuple[Tilt, Tilt] = (-2.0, 3.0)
    fov_deg: tuple[Fov, Fov] = (58.0, 64.0)
    mount_error_deg: Amount = 0.5  # of the tilt and the field of view that the guard is told, at most
    frame_age_s: tuple[Delay, Delay] = (0.02, 0.1)
    late_share: Share = 0.03  # of frames, up to a whole step old
    dropped_share: Share = 0.01  # of frames: the last one is seen again
    blind_m: tuple[Metres, Metres] = (0.5, 0.76)
    range_m: tuple[Metres, Metres] = (6.0, 10.0)
    depth_noise: tuple[Amount, Amount] = (0.3, 1.0)  # in depth steps
    hole_share: tuple[Share, Share] = (0.0, 0.03)
    glossy_holes: tuple[Share, Share] = (0.02, 0.2)  # more, on a glossy floor, for each metre beyond the first
    exposure: tuple[Share, Share] = (0.3, 0.65)  # the mean brightness at which the camera aims
    white_balance: Share = 0.1  # a channel's gain is off by at most this
    saturation: tuple[Amount, Amount] = (0.65, 1.15)
    vignette: tuple[Share, Share] = (0.0, 0.5)
    blur: tuple[Share, Share] = (0.0, 0.3)  # at rest; turning adds to it
    colour_noise: tuple[Amount, Amount] = (0.3, 4.0)  # of 255


class RewardSettings(Settings, frozen=True):
    """The weight of each term in `sim_train/sim/rewards.py`."""

    found: Weight = 5.0
    collision: Weight = -5.0  # worse than standing still for ever, or crashing would pay
    false_claim: Weight = -5.0
    step: Weight = -0.01
    crowding: Weight = -0.02
    blocked: Weight = -0.02
    new_floor: Weight = 0.01
    new_view: Weight = 0.006
    first_sight: Weight = 1.0
    progress: Weight = 0.5


class UnitySettings(Settings, frozen=True):
    player: str | None = None  # its program, or "editor" to wait for Play. By default, where `build-player` puts it
    arguments: tuple[str, ...] = ("-batchmode",)  # for its command line. Without this one it opens a window
    patience_s: Annotated[float, Meta(ge=0.1, le=3600)] = 60.0  # a player silent for longer is restarted
    frames_per_read: Annotated[int, Meta(ge=1, le=64)] = 32  # the player waits for its GPU once for this many
    editor_port: Annotated[int, Meta(ge=1024, le=65535)] = 27615


class SimSettings(Settings, frozen=True):
    preset: PresetName = "office"
    map: str | None = None  # a ROS map's YAML file, in place of the preset
    decor: str | None = None  # a file of one building's surfaces and light, such as `finetune` writes
    objects: bool = False  # generated objects in place of the pyramids, one of which is sought by its photo
    swap: bool = False  # the same objects in the same places, but another is photographed and sought
    target: str | None = None  # a photo: the object that is sought is a carton that wears its middle
    renderer: RendererName = "builtin"
    width: Annotated[int, Meta(ge=16, le=640, multiple_of=4)] = WIDTH
    height: Annotated[int, Meta(ge=12, le=480, multiple_of=4)] = HEIGHT
    guard: bool = True
    world: WorldSettings = WorldSettings()
    base: BaseSettings = BaseSettings()
    camera: CameraSettings = CameraSettings()
    rewards: RewardSettings = RewardSettings()
    unity: UnitySettings = UnitySettings()

    def __post_init__(self) -> None:
        if (self.swap or self.target) and not self.objects:
            raise ValueError("`swap` and `target` choose among objects, so they need `objects = true`")
        if self.objects and self.preset == "limited" and not self.map:
            raise ValueError("`limited` is the thesis's task, and its target is always the pyramid")
