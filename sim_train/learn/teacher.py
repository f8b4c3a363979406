"""A trained policy teaches its successor, from each moment as the offices that it knows would show it.

That carries its skill over to strange surfaces or targets far sooner than rewards can, and keeps it from being lost.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import torch
from torch import Tensor

from policy.actions import ACTIONS
from policy.errors import InputError
from sim_train.learn.losses import live_mean
from sim_train.learn.offices import training_offices
from sim_train.learn.rollout import Lookout, Rollout, Steps
from sim_train.learn.settings import TeacherSettings, TrainSettings
from sim_train.networks.drqn import Drqn, Outputs
from sim_train.networks.export import load_network
from sim_train.sim import cpu
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import CameraSettings
from sim_train.world.objects.stock import unmask


def load_teacher(settings: TeacherSettings, pupil: Drqn) -> Drqn | None:
    if not (policy := settings.policy):
        return None
    teacher = load_network(policy)
    if settings.view and (width := teacher.settings.embedding) != pupil.settings.embedding:
        raise InputError(f"`teacher.view` needs network.embedding = {width}, as in {policy}")
    if (teacher.width, teacher.height) != (pupil.width, pupil.height):
        raise InputError(f"{policy} cannot teach a network that takes pictures of another size")
    if teacher.settings.goal and not pupil.settings.goal:
        raise InputError(f"{policy} needs a goal picture, so it cannot teach a network that has none")
    return teacher


class PlainView:
    """Draws what a batch's cameras would see without its decor, and with the usual holes in depth.

    With `pyramid`, that stands in place of the object that is sought.
    """

    def __init__(self, batch: Batch, settings: TrainSettings, pyramid: bool = False) -> None:
        self._batch, self._pyramid = batch, pyramid
        plain = msgspec.structs.replace(settings.sim, decor=None, renderer="builtin")
        self._twin = Batch(plain, batch.envs, generator=training_offices(settings))
        self._twin.state.views.scenes.info["seed"] = -1

    def image(self) -> np.ndarray:
        theirs, ours = self._batch.state, self._twin.state
        seeds = theirs.views.scenes.info["seed"]
        for env in np.flatnonzero(seeds != ours.views.scenes.info["seed"]).tolist():
            self._twin.fill(env, int(seeds[env]))
            if self._pyramid:
                unmask(self._twin.scene(env))
        ours.robots[:], ours.views.cameras[:] = theirs.robots, theirs.views.cameras
        ours.views.movers[:] = theirs.views.movers
        for name in ("hole_share", "glossy_holes"):
            ours.robots[name] = np.minimum(ours.robots[name], np.mean(getattr(CameraSettings(), name)))
        self._twin.run(cpu.RENDER | cpu.SENSE)
        return self._twin.image

    def close(self) -> None:
        self._twin.close()


class TaughtRollout(Rollout):
    """The teacher's logits, and then its view, follow the simulator's labels in `Steps.labels`."""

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
        self._teachers_lookout, self._seen = Lookout(teacher, envs, device), self.batch.image
        pyramid = network.settings.goal and not teacher.settings.goal
        self._plain = PlainView(self.batch, settings, pyramid) if settings.sim.decor or pyramid else None

    def close(self) -> None:
        super().close()
        if self._plain:
            self._plain.close()

    def _step(self, epsilon: Tensor) -> Steps:
        image = torch.as_tensor(self._plain.image() if self._plain else self._seen, device=self._device)
        advice, memory, _ = self._think(self._teacher, self._teachers_lookout, image, self._teachers_memory)
        self._teachers_memory = memory
        step = super()._step(epsilon)
        return step._replace(labels=torch.cat((step.labels, advice.logits[0], advice.view[0]), 1))


def disagreement(outputs: Outputs, steps: Steps, settings: TeacherSettings) -> dict[str, Tensor]:
    """The divergence of the pupil's choice of action from the teacher's, and the distance between their views."""
    logits, view = steps.labels[..., st.LABELS :].tensor_split([len(ACTIONS)], -1)
    advice = logits.log_softmax(-1)
    divergence = (advice.exp() * (advice - outputs.logits.log_softmax(-1))).sum(-1)
    terms = {"teacher": settings.weight * live_mean(divergence, steps)}
    if settings.view:
        terms["view"] = settings.view * live_mean(((outputs.view - view) ** 2).mean(-1), steps)
    return terms
