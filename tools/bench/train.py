"""Training speed beside sb3-contrib's RecurrentPPO, with the same simulator, network sizes, batch and epochs."""

import importlib.util
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from policy.actions import ACTIONS
from policy.observation import MOTION_SIZE
from sim_train.learn.graphs import WARM_UP_CALLS
from sim_train.learn.learner import Learner
from sim_train.learn.offices import training_offices, training_seeds
from sim_train.learn.settings import DEVICE_DEFAULTS, TrainSettings
from sim_train.learn.start import starting_network
from sim_train.learn.train import prepare_device
from sim_train.networks.actors import SPEEDS
from sim_train.sim import state as st
from sim_train.sim.batch import Batch


def frames_per_s(iterate: Callable[[], Any], settings: TrainSettings, iterations: int, warm_ups: int) -> float:
    assert settings.envs
    for _ in range(warm_ups):
        iterate()
    began_s = time.perf_counter()
    for _ in range(iterations):
        iterate()
    return iterations * settings.envs * settings.steps / (time.perf_counter() - began_s)


def recurrent_ppo(settings: TrainSettings, batch: Batch) -> Callable[[], Any]:
    """The peer is given our batched simulator, one LSTM shared by actor and critic, and no auxiliary losses."""
    from gymnasium import spaces
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecEnv

    sizes = settings.network

    class Offices(VecEnv):
        def reset(self) -> Any:
            batch.step()
            return {"image": batch.image.transpose(0, 3, 1, 2).copy(), "motion": batch.signals.motion.copy()}

        def step_async(self, actions: np.ndarray) -> None:
            batch.signals.command[:, :2] = SPEEDS[actions]

        def step_wait(self) -> Any:
            observation = self.reset()
            return observation, batch.signals.reward.copy(), batch.signals.outcome != st.RUNNING, [{}] * batch.envs

        def get_attr(self, *_: Any, **__: Any) -> Any:
            return [None] * batch.envs

        close = set_attr = env_method = env_is_wrapped = get_attr

    class Features(BaseFeaturesExtractor):
        def __init__(self, space: spaces.Dict) -> None:
            super().__init__(space, sizes.embedding + MOTION_SIZE)
            first, second, third = sizes.channels
            self.layers = nn.Sequential(
                *(
                    nn.Conv2d(4, first, sizes.patch, sizes.patch),
                    nn.ReLU(),
                    nn.Conv2d(first, second, 3, 2, 1),
                    nn.ReLU(),
                ),
                *(nn.Conv2d(second, third, 3, 2, 1), nn.ReLU(), nn.Flatten()),
                *(nn.Linear(starting_network(settings).encoder.size, sizes.embedding), nn.LayerNorm(sizes.embedding)),
                nn.ReLU(),
            )

        def forward(self, observation: dict[str, Tensor]) -> Tensor:
            return torch.cat((self.layers(observation["image"]), observation["motion"]), 1)

    image = spaces.Box(0, 255, (4, settings.sim.height, settings.sim.width), np.uint8)
    offices = Offices(
        batch.envs, spaces.Dict(image=image, motion=spaces.Box(-2, 2, (MOTION_SIZE,))), spaces.Discrete(len(ACTIONS))
    )
    model = RecurrentPPO(
        "MultiInputLstmPolicy",
        offices,
        n_steps=settings.steps,
        batch_size=batch.envs * settings.steps // settings.minibatches,
        n_epochs=settings.epochs,
        device="cpu",
        policy_kwargs={
            "features_extractor_class": Features,
            "lstm_hidden_size": sizes.memory,
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": [sizes.hidden],
        },
    )
    return lambda: model.learn(batch.envs * settings.steps, reset_num_timesteps=False)


def bench_train(device_name: str, iterations: int, settings: TrainSettings | None = None) -> dict[str, Any]:
    """The peer runs on a CPU only, and first, since our trainer changes the process's allocator settings."""
    settings, rates = settings or TrainSettings(), {}
    envs = settings.envs or DEVICE_DEFAULTS[device_name][1]
    settings = msgspec.structs.replace(settings, envs=envs)
    if device_name == "cpu" and importlib.util.find_spec("sb3_contrib"):
        offices = training_offices(settings)
        with closing(Batch(settings.sim, envs, training_seeds(), practice=True, generator=offices)) as batch:
            rates["recurrent_ppo"] = frames_per_s(recurrent_ppo(settings, batch), settings, iterations, 1)
    learner = Learner(starting_network(settings), settings, prepare_device(device_name), (0,))
    warm_ups = WARM_UP_CALLS if device_name == "cuda" else 1
    with closing(learner):
        rates["turtleseek"] = frames_per_s(lambda: learner.iterate(0.01), settings, iterations, warm_ups)
    return {"device": device_name, "envs": envs, "epochs": settings.epochs, "frames_per_s": rates}
