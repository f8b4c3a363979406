"""One iteration of training: a rollout, then a few passes of PPO or, at the end of the run, of Q(lambda).

A network with a goal picture begins its run with iterations in which only its matcher learns.
"""

import functools
from collections.abc import Iterator

import msgspec
import torch
from torch import Tensor, distributed, nn

from sim_train.learn import losses
from sim_train.learn.drills import PyramidDrills, draw_portraits, studio
from sim_train.learn.gallery import Gallery
from sim_train.learn.graphs import captured, mixed_precision
from sim_train.learn.matching import OFFICES, Matching
from sim_train.learn.object_drills import ObjectDrills
from sim_train.learn.offices import training_seeds
from sim_train.learn.rollout import Rollout, Steps, planes
from sim_train.learn.settings import TrainSettings
from sim_train.learn.teacher import TaughtRollout, disagreement, load_teacher
from sim_train.networks.drqn import Drqn, Memory, Outputs
from sim_train.sim import state as st
from sim_train.sim.settings import SimSettings

WARM_UP_SHARE = 0.005  # of a phase, over which its learning rate rises


class Trained(nn.Module):
    """The network, and the head that only training uses."""

    def __init__(self, network: Drqn) -> None:
        super().__init__()
        self.network = network
        self.recall = nn.Linear(network.settings.hidden, losses.RECALLED)


class Learner:
    capturable = True  # whether a minibatch can run as a CUDA graph
    portraits_per_env = 8

    def __init__(self, network: Drqn, settings: TrainSettings, device: torch.device, stream: tuple[int, ...]) -> None:
        """`stream` picks the offices, and differs between processes and between the sittings of a run."""
        assert settings.envs
        self.settings, self.envs, self.device = settings, settings.envs, device
        self.trained = Trained(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if device.type == "cuda":
            self.trained.network.encoder.compile(dynamic=False)  # fuses its passes over the pixels
        named = self.trained.named_parameters()
        self._parameters = [weight for name, weight in named if not name.startswith("network.matcher.")]
        # Gradients are views of one tensor, which stays in place for CUDA graphs and is averaged in one call.
        self._gradient = torch.zeros(sum(parameter.numel() for parameter in self._parameters), device=device)
        pieces = self._gradient.split([parameter.numel() for parameter in self._parameters])
        for parameter, piece in zip(self._parameters, pieces, strict=True):
            parameter.grad = piece.as_strided(parameter.shape, parameter.stride())
        self.optimiser = torch.optim.Adam(self._parameters, betas=(0.9, 0.99), eps=1e-7, fused=True)
        seeds, worlds = training_seeds(*stream), self._worlds()
        self._galleries = [Gallery(studio(sim), OFFICES, seeds, device) for sim, _ in worlds if network.matcher]
        self._matching = Matching(network.matcher, self._galleries) if network.matcher else None
        self._drills = self._make_drills(seeds)
        self._teacher = load_teacher(settings.teacher, network)
        self._rollouts = [self._rollout(sim, envs, seeds) for sim, envs in worlds]
        backward = [functools.partial(self._gradients, q_phase) for q_phase in (False, True)]
        capturable = self.capturable and not self._galleries  # they draw on the host
        self._backward = [captured(one, device) if capturable else one for one in backward]

    def close(self) -> None:
        for rollout in self._rollouts:
            rollout.close()
        for gallery in self._galleries:
            gallery.close()

    def iterate(self, run_done: float) -> dict[str, float]:
        """Learns from one rollout, and returns figures for the log. `run_done` is the share of the run behind it."""
        settings, share = self.settings, self.settings.matching_share
        if self._matching and run_done < share:
            rate = settings.matching.learning_rate * min(0.1 + run_done / share / WARM_UP_SHARE, 1 - run_done / share)
            return self._matching.learn(self.envs * settings.steps, rate)
        run_done = (run_done - share) / (1 - share)
        q_phase = run_done >= 1 - settings.q_share
        done = 1 - (1 - run_done) / settings.q_share if q_phase else run_done / (1 - settings.q_share)
        rate = settings.q.learning_rate * (1 - done) if q_phase else settings.ppo.learning_rate * (1 - 0.9 * done)
        self.optimiser.param_groups[0]["lr"] = rate * min(0.1 + done / WARM_UP_SHARE, 1)

        steps, memory, returns = self._collect(settings.q.epsilon if q_phase else None)
        size, done_tensor = self.envs // settings.minibatches, torch.tensor(done, device=self.device)
        for _ in range(settings.epochs):
            for start in (size * torch.randperm(settings.minibatches)).tolist():
                envs = slice(start, start + size)
                parts = (part[:, envs] for part in steps)
                terms = self._backward[q_phase](done_tensor, memory[0][envs], memory[1][envs], returns[:, envs], *parts)
                if distributed.is_initialized():
                    distributed.all_reduce(self._gradient)
                    self._gradient /= distributed.get_world_size()
                norm = self._gradient.norm()
                self._gradient *= (settings.max_gradient / (norm + 1e-9)).clamp(max=1)
                self.optimiser.step()

        ends = torch.bincount(steps.outcome.flatten(), minlength=len(st.OUTCOMES)).tolist()
        return (
            {f"episodes/{name}": count for name, count in zip(st.OUTCOME_NAMES[1:], ends[1:], strict=True)}
            | {f"loss/{name}": term.item() for name, term in terms.items()}
            | {"reward": steps.reward.mean().item(), "gradient": norm.item(), "learning_rate": rate}
        )

    def _worlds(self) -> list[tuple[SimSettings, int]]:
        """Each simulator that is trained in, and how many robots it has."""
        return [(self.settings.sim, self.envs)]

    def _rollout(self, sim: SimSettings, envs: int, seeds: Iterator[int]) -> Rollout:
        network, settings = self.trained.network, msgspec.structs.replace(self.settings, sim=sim)
        if self._teacher is None:
            return Rollout(network, settings, envs, seeds, self.device)
        teacher = self._teacher.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return TaughtRollout(network, teacher, settings, envs, seeds, self.device)

    def _make_drills(self, seeds: Iterator[int]) -> PyramidDrills | ObjectDrills:
        if self._galleries:
            return ObjectDrills(self._galleries)
        count = self.portraits_per_env
        return PyramidDrills([draw_portraits(sim, count * envs, seeds, self.device) for sim, envs in self._worlds()])

    def _more_terms(self, outputs: Outputs, steps: Steps) -> dict[str, Tensor]:
        return {}

    def _collect(self, epsilon: float | None) -> tuple[Steps, Memory, Tensor]:
        """Robots of several worlds are shuffled together, so that each minibatch has some of each."""
        collected = [rollout.collect(epsilon) for rollout in self._rollouts]
        if len(collected) == 1:
            return collected[0]
        (steps, memories, returns), order = zip(*collected, strict=True), torch.randperm(self.envs)
        h, c = (torch.cat(parts)[order] for parts in zip(*memories, strict=True))
        joined = (torch.cat(parts, 1)[:, order] for parts in zip(*steps, strict=True))
        return Steps(*joined), (h, c), torch.cat(returns, 1)[:, order]

    def _gradients(self, q_phase: bool, done: Tensor, h: Tensor, c: Tensor, returns: Tensor, *parts: Tensor) -> dict:
        settings, network, steps = self.settings, self.trained.network, Steps(*parts)
        images = planes(steps.image.contiguous())
        drilled = self._drills.loss(network, images.flatten(0, 1), steps.labels.flatten(0, 1))
        with mixed_precision(self.device):
            outputs, _ = network(images, steps.motion, steps.first, (h, c), steps.match)
        terms = {"drills": settings.auxiliary.drills * drilled}
        if self._teacher:
            terms |= disagreement(outputs, steps, settings.teacher)
        terms |= losses.auxiliary(outputs, self.trained.recall(outputs.summary), steps, settings.auxiliary)
        if q_phase:
            terms |= losses.q_lambda(outputs, steps, returns, settings.q)
        else:
            terms |= losses.ppo(network.actor, outputs, steps, returns, done, settings.ppo)
        terms |= self._more_terms(outputs, steps)
        self._gradient.zero_()
        torch.stack(list(terms.values())).sum().backward()
        return {name: term.detach() for name, term in terms.items()}
