"""An iteration of fine-tuning: that of training, in two kinds of office, with a teacher and the robots' episodes."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor

from sim_train.adapt.experience import Experience
from sim_train.adapt.settings import FinetuneSettings
from sim_train.adapt.teacher import TaughtRollout, disagreement
from sim_train.learn.learner import Learner
from sim_train.learn.losses import live_mean
from sim_train.learn.rollout import Rollout, Steps
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn, Outputs
from sim_train.sim.settings import SimSettings
from sim_train.sim.state import RUNNING


class Lessons(NamedTuple):
    settings: FinetuneSettings
    teacher: Drqn
    site: SimSettings
    experience: Experience


class Adapter(Learner):
    capturable = False  # replay draws on the host
    portraits_per_env = 64  # with few robots, fewer would be learnt by heart

    def __init__(
        self, lessons: Lessons, network: Drqn, settings: TrainSettings, device: torch.device, stream: tuple[int, ...]
    ) -> None:
        self._lessons = lessons
        super().__init__(network, settings, device, stream)

    def _worlds(self) -> list[tuple[SimSettings, int]]:
        at_site = min(max(round(self._lessons.settings.site_share * self.envs), 1), self.envs - 1)
        return [(self._lessons.site, at_site), (self.settings.sim, self.envs - at_site)]

    def _rollout(self, sim: SimSettings, envs: int, seeds: Iterator[int]) -> Rollout:
        teacher = self._lessons.teacher.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        settings = msgspec.structs.replace(self.settings, sim=sim)
        return TaughtRollout(self.trained.network, teacher, settings, envs, seeds, self.device)

    def _more_terms(self, outputs: Outputs, steps: Steps) -> dict[str, Tensor]:
        taught = {"teacher": self._lessons.settings.teacher * disagreement(outputs, steps)}
        ordinary = steps._replace(live=steps.live & (steps.outcome == RUNNING))
        return taught | self._lessons.experience.losses(self.trained.network, live_mean(steps.reward, ordinary))
