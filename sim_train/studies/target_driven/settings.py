"""The study's settings. Where a default is not the published system's, the comment gives that value."""

import re
from typing import Annotated

from msgspec import Meta

from policy.settings_file import Settings
from sim_train.studies.target_driven.scene import FEATURES

Positive = Annotated[float, Meta(gt=0, le=1000)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]

MEMORY_NAME = re.compile("none|lstm[1-8]|mqn|rmqn|frmqn")


class NetworkSettings(Settings, frozen=True):
    components: Annotated[int, Meta(ge=0, le=FEATURES)] = 128  # principal, of the features; 0: all, as they are
    history: Annotated[int, Meta(ge=1, le=8)] = 4  # views stacked in the input
    width: Annotated[int, Meta(ge=4, le=1024, multiple_of=2)] = 96  # 512
    dropout: Fraction = 0.1  # between LSTM layers; the paper does not give its rate
    window: Annotated[int, Meta(ge=1, le=100)] = 10  # past steps that the MQN family can recall


class A3cSettings(Settings, frozen=True):
    walkers: Annotated[int, Meta(ge=1, le=256)] = 8  # for each target, stepped as one batch; 1
    rollout: Annotated[int, Meta(ge=1, le=100)] = 5
    discount: Fraction = 0.99
    entropy_weight: Fraction = 0.01
    rate: Positive = 7e-4  # at first, and falls linearly to zero
    rmsprop_decay: Fraction = 0.99
    rmsprop_epsilon: Positive = 1e-6  # under the root, as TensorFlow has it; 0.1
    gradient_clip: Positive = 40.0
    episode_steps: Annotated[int, Meta(ge=1, le=100_000)] = 5000


class StudySettings(Settings, frozen=True):
    memories: Annotated[tuple[str, ...], Meta(min_length=1)] = (
        "none",
        "lstm1",
        "lstm2",
        "lstm3",
        "mqn",
        "rmqn",
        "frmqn",
    )
    seeds: Annotated[int, Meta(ge=1, le=100)] = 5  # seed n holds out target n of each scene
    frames: Annotated[int, Meta(ge=1000, le=10**10)] = 3_000_000  # of one run, over all its workers
    trials: Annotated[int, Meta(ge=1, le=1000)] = 100  # for each target
    trial_steps: Annotated[int, Meta(ge=1, le=100_000)] = 2000  # 10,000
    targets: dict[str, Annotated[tuple[int, ...], Meta(min_length=2, max_length=100)]] = {}  # noqa: RUF012
    network: NetworkSettings = NetworkSettings()
    a3c: A3cSettings = A3cSettings()

    def __post_init__(self) -> None:
        for memory in self.memories:
            if not MEMORY_NAME.fullmatch(memory):
                raise ValueError(f"no memory is called {memory!r}; choose from none, lstm1 to lstm8, mqn, rmqn, frmqn")
