"""An iteration of fine-tuning: that of training, in two kinds of office, with a teacher and the robots' episodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from sim_train.adapt.experience import Experience
from sim_train.adapt.settings import FinetuneSettings
from sim_train.learn.learner import Learner
from sim_train.learn.losses import live_mean
from sim_train.learn.rollout import Steps
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn, Outputs
from sim_train.sim.settings import SimSettings
from sim_train.sim.state import RUNNING


class Lessons(NamedTuple):
    settings: FinetuneSettings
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

    def _more_terms(self, outputs: Outputs, steps: Steps) -> dict[str, Tensor]:
        ordinary = steps._replace(live=steps.live & (steps.outcome == RUNNING))
        return self._lessons.experience.losses(self.trained.network, live_mean(steps.reward, ordinary))
