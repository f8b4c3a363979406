"""The policy that is being improved on teaches its successor, from each moment as an ordinary office would show it.

That carries what it knows over to strange surfaces far sooner than rewards can, and keeps it from being forgotten.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import torch
from torch import Tensor

from sim_train.learn.graphs import mixed_precision
from sim_train.learn.losses import live_mean
from sim_train.learn.offices import training_offices
from sim_train.learn.rollout import Rollout, Steps
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn, Outputs
from sim_train.sim import cpu
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import CameraSettings


class PlainView:
    """Draws what a batch's cameras would see without its decor, and with the usual holes in depth."""

    def __init__(self, batch: Batch, settings: TrainSettings) -> None:
        self._batch, self._offices = batch, training_offices(settings)
        plain = msgspec.structs.replace(settings.sim, decor=None, renderer="builtin")
        self._twin = Batch(plain, batch.envs, generator=self._offices)
        self._twin.state.views.scenes.info["seed"] = -1

    def image(self) -> np.ndarray:
        theirs, ours = self._batch.state, self._twin.state
        seeds = theirs.views.scenes.info["seed"]
        for env in np.flatnonzero(seeds != ours.views.scenes.info["seed"]).tolist():
            self._offices.fill(ours.views.scenes, env, int(seeds[env]))
        ours.robots[:], ours.views.cameras[:] = theirs.robots, theirs.views.cameras
        ours.views.movers[:] = theirs.views.movers
        for name in ("hole_share", "glossy_holes"):
            ours.robots[name] = np.minimum(ours.robots[name], np.mean(getattr(CameraSettings(), name)))
        self._twin.run(cpu.RENDER | cpu.SENSE)
        return self._twin.image

    def close(self) -> None:
        self._twin.close()


class TaughtRollout(Rollout):
    """The teacher's logits follow the simulator's labels in `Steps.labels`."""

    on_device = False

    def __init__(
        self,
        network: Drqn,
        teacher: Drqn,
        settings: TrainSettings,
        envs: int,
        seeds: Iterator[int],
        device: torch.device,
    ) -> None:
        super().__init__(network, settings, envs, seeds, device)
        assert isinstance(self.batch, Batch)
        self._teacher, self._teachers_memory = teacher, teacher.blank_memory(envs)
        self._plain, self._seen = PlainView(self.batch, settings) if settings.sim.decor else None, self.batch.image

    def close(self) -> None:
        super().close()
        if self._plain:
            self._plain.close()

    def _step(self, epsilon: Tensor) -> Steps:
        image = torch.as_tensor(self._plain.image() if self._plain else self._seen, device=self._device)
        with mixed_precision(self._device):
            advice, self._teachers_memory = self._teacher(
                image[None], self._read("motion")[None], self._first[None], self._teachers_memory
            )
        step = super()._step(epsilon)
        return step._replace(labels=torch.cat((step.labels, advice.logits[0]), 1))


def disagreement(outputs: Outputs, steps: Steps) -> Tensor:
    """The divergence of the pupil's choice of action from the teacher's."""
    advice = steps.labels[..., st.LABELS :].log_softmax(-1)
    return live_mean((advice.exp() * (advice - outputs.logits.log_softmax(-1))).sum(-1), steps)
