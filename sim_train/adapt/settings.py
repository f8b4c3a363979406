"""What `finetune --config FILE.toml` may change."""

from typing import Annotated

from msgspec import Meta

from policy.settings_file import Settings
from sim_train.learn.settings import Count, Rate, Weight
from sim_train.sim.settings import SimSettings


class ReplaySettings(Settings, frozen=True):
    steps: Annotated[int, Meta(ge=100, le=10_000_000)] = 30_000  # the newest; no older recording is opened
    q: Weight = 0.1  # Q-learning on them
    claim: Weight = 0.1  # claims that the user has judged


class FinetuneSettings(Settings, frozen=True):
    # It teaches, and is what the gate compares with. By default, the shipped one for the newest episode's target.
    policy: str = ""
    init: str | None = None  # to start from; by default the hub's latest policy, or else `policy`
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    frames: Annotated[int, Meta(ge=1)] = 2_400_000
    envs: Count = 192
    steps: Annotated[int, Meta(ge=2, le=1024)] = 64
    minibatches: Count = 12
    site_share: Annotated[float, Meta(gt=0, lt=1)] = 0.625  # of the robots; the rest are in ordinary offices
    learning_rate: Rate = 2e-4
    teacher: Weight = 1.5
    gate_episodes: Annotated[int, Meta(ge=1, le=1_000_000)] = 6000
    replay: ReplaySettings = ReplaySettings()
    sim: SimSettings = SimSettings()  # the ordinary offices. The site's are these, changed to fit the recordings

    def __post_init__(self) -> None:
        if self.envs % self.minibatches or self.envs < 2:
            raise ValueError(
                f"envs ({self.envs}) must be 2 or more, and a multiple of minibatches ({self.minibatches})"
            )
