"""The recipe. `train --config FILE.toml` changes any of it, and the policy file remembers all of it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from policy.settings_file import Settings
from sim_train.networks.settings import NetworkSettings
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import PresetName, Share

Count = Annotated[int, Meta(ge=1, le=65536)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Rate = Annotated[float, Meta(gt=0, le=1)]

# What the Xtion's 320x240 shrinks to by a whole factor, in multiples of the network's patches.
CAMERA_SIZES = ((32, 24), (64, 48), (80, 60), (160, 120), (320, 240))
# The frames and environments that a run takes unless it is told otherwise. Larger images get fewer environments.
DEVICE_DEFAULTS = {"cuda": (400_000_000, 4096), "cpu": (10_000_000, 512)}


class PpoSettings(Settings, frozen=True):
    learning_rate: Rate = 6e-4  # falls to a tenth over the phase
    clip: Rate = 0.2
    entropy: tuple[Weight, Weight] = (0.015, 0.003)  # its weight at the start and at the end
    value: Weight = 0.5


class QSettings(Settings, frozen=True):
    share: Share = 0.04  # of the frames, at the end
    learning_rate: Rate = 5e-5  # falls to zero over the phase
    epsilon: Share = 0.02
    weight: Weight = 1.0


class MatchingSettings(Settings, frozen=True):
    """For a network with a goal picture."""

    share: Share = 0.5  # of the frames, at the start: the matcher learns alone, and is then left as it is
    learning_rate: Rate = 2e-3  # falls to zero over the phase


class TeacherSettings(Settings, frozen=True):
    policy: str | None = None  # whose choices are imitated
    weight: Weight = 1.5
    view: Weight = 0.0  # imitating also what it makes of each picture, for a network that started from it


class AuxiliarySettings(Settings, frozen=True):
    clearance: Weight = 2.0  # recalling the room all round, behind the robot too
    coverage: Weight = 2.0  # recalling which floor has been looked over
    target: Weight = 0.5  # recalling where the target was seen
    claim: Weight = 3.0
    drills: Weight = 0.3  # claims on close-ups: of pyramids pasted over strange backgrounds, or of objects


class TrainSettings(Settings, frozen=True):
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    frames: Annotated[int, Meta(ge=1)] | None = None  # over all processes
    init: str | None = None  # a policy to start from
    # The presets trained on, and their shares of the episodes. `sim.map` replaces them; `sim.preset` is evaluated.
    mix: dict[PresetName, Weight] = msgspec.field(
        default_factory=lambda: {"office": 0.55, "people": 0.2, "large": 0.12, "sprawl": 0.13}
    )
    envs: Count | None = None  # in each process
    steps: Annotated[int, Meta(ge=2, le=1024)] = 64  # in a rollout, and so in backpropagation through time
    minibatches: Count = 16  # split by environment, never by time
    epochs: Count = 1
    gamma: Share = 0.995
    trace: Share = 0.92  # lambda
    max_gradient: Weight = 1.0
    checkpoint_s: Annotated[float, Meta(ge=0)] = 30.0
    eval_episodes: Annotated[int, Meta(ge=1, le=100_000)] = 500
    ppo: PpoSettings = PpoSettings()
    q: QSettings = QSettings()
    matching: MatchingSettings = MatchingSettings()
    teacher: TeacherSettings = TeacherSettings()
    auxiliary: AuxiliarySettings = AuxiliarySettings()
    network: NetworkSettings = NetworkSettings()
    sim: SimSettings = SimSettings()

    @property
    def q_share(self) -> float:
        """Continuous speeds have no Q-values, so PPO takes their whole run."""
        return self.q.share if self.network.head == "discrete" else 0.0

    @property
    def matching_share(self) -> float:
        return self.matching.share if self.network.goal else 0.0

    def __post_init__(self) -> None:
        if self.sim.objects and not self.network.goal:
            raise ValueError("only a network with `goal = true` can be told which of the objects to find")
        msgspec.structs.force_setattr(self, "sim", msgspec.structs.replace(self.sim, objects=self.network.goal))
        if self.q.share != self.q_share and self.q != QSettings():
            raise ValueError("the continuous head has no Q phase; leave out [q]")
        if self.envs and self.envs % self.minibatches:
            raise ValueError(f"envs ({self.envs}) must be a multiple of minibatches ({self.minibatches})")
        if (self.sim.width, self.sim.height) not in CAMERA_SIZES:
            sizes = ", ".join(f"{width}x{height}" for width, height in CAMERA_SIZES)
            raise ValueError(f"the robot cannot shrink its pictures to {self.sim.width}x{self.sim.height}; use {sizes}")
        if not sum(self.mix.values()):
            raise ValueError("mix must give some preset a share above zero")
