"""Learns from the robots' own episodes: Q(lambda) on their steps, and the claim from the user's verdicts."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from policy.episode import COLLISIONS, Outcome
from sim_train.adapt.archive import Recording
from sim_train.adapt.settings import ReplaySettings
from sim_train.learn.graphs import mixed_precision
from sim_train.learn.losses import live_mean
from sim_train.learn.replay import Replay
from sim_train.learn.rollout import lambda_returns, steps_among
from sim_train.learn.settings import TrainSettings
from sim_train.networks.actors import of_action
from sim_train.networks.drqn import ADVANTAGE_SCALE, Drqn
from sim_train.sim import state as st
from sim_train.sim.settings import RewardSettings

WINDOWS, WINDOW_STEPS = 4, 24  # in each update
NO_GOAL = np.zeros(0, np.uint8)
JUDGED_KEPT, JUDGED_DRAWN = 2000, 8
FAR_M = 2.5  # from a confirmed claim: with any drift of odometry, too far from the target for another


def scored(recording: Recording, rewards: RewardSettings) -> tuple[np.ndarray, np.ndarray]:
    """Each step's reward for ending the episode, and its outcome. A claim earns nothing until a user confirms it.

    An episode that ends in any other way than a collision or a confirmed claim was only cut short.
    """
    steps, ending = len(recording.episode.steps), recording.episode.ending.outcome
    reward, outcome = np.zeros(steps, np.float32), np.full(steps, st.RUNNING, np.uint8)
    if ending in COLLISIONS:
        reward[-1], outcome[-1] = rewards.collision, st.COLLISION
    elif ending == Outcome.FOUND and recording.marks.verdict == "right":
        reward[-1], outcome[-1] = rewards.found, st.FOUND
    else:
        outcome[-2:] = st.TIMEOUT  # nothing is known of the last action, so the step before it ends on its value
    return reward, outcome


class Experience:
    def __init__(self, network: Drqn, settings: ReplaySettings, training: TrainSettings) -> None:
        """`network` gives each step the memory that a window starts from. It is not kept up to date."""
        self._network, self._settings, self._training = network, settings, training
        self._replay, self._rng = Replay(settings.steps), np.random.default_rng(training.seed)
        self._judged: list[tuple[np.ndarray, np.ndarray, bool]] = []

    def __len__(self) -> int:
        return len(self._replay)

    def add(self, recording: Recording) -> None:
        """Episodes come newest first, so one that does not fit is left out. So is one with other inputs."""
        steps, verdict, goal = recording.episode.steps, recording.marks.verdict, recording.episode.beginning.goal
        network = self._network
        if (*steps[0].image.shape[:2], goal is not None) != (network.height, network.width, network.settings.goal):
            return
        goal = NO_GOAL if goal is None else goal
        claimed = recording.episode.ending.outcome == Outcome.FOUND and steps[-1].found
        if claimed and verdict and len(self._judged) < JUDGED_KEPT:
            self._judged.append((steps[-1].image, goal, verdict == "right"))
        if len(self) + len(steps) > self._replay.capacity:
            return
        image, motion = np.array([step.image for step in steps]), np.array([step.motion for step in steps])
        action, places = np.array([step.action for step in steps]), np.array([step.pose[:2] for step in steps])
        reward, outcome = scored(recording, self._training.sim.rewards)
        live = action >= 0
        live[-1] &= outcome[-1] != st.TIMEOUT
        far = (np.linalg.norm(places - places[-1], axis=1) > FAR_M) & (claimed and verdict == "right")
        arrays = {"image": image, "goal": np.broadcast_to(goal, (len(steps), *goal.shape)), "motion": motion}
        arrays |= {"action": action.clip(0), "memory": self._memories(image, goal, motion)}
        self._replay.add(arrays | {"reward": reward, "outcome": outcome, "live": live, "far": far})

    def losses(self, network: Drqn, step_reward: Tensor) -> dict[str, Tensor]:
        """`step_reward` is the mean for an ordinary simulated step: a recording cannot tell what exploring earned."""
        device = step_reward.device
        terms = self._replay_losses(network, step_reward) if len(self) else {}
        if self._judged:
            drawn = [self._judged[at] for at in self._rng.integers(len(self._judged), size=JUDGED_DRAWN)]
            images, goals, right = (torch.tensor(np.array(part), device=device) for part in zip(*drawn, strict=True))
            images[1::2], right = images[1::2].flip(2), right.float()
            with mixed_precision(device):
                match = network.match(images, goals)
                found = network.found(network.encoder(images, match), match)
            terms["verdicts"] = self._settings.claim * functional.binary_cross_entropy_with_logits(found, right)
        return terms

    def _replay_losses(self, network: Drqn, step_reward: Tensor) -> dict[str, Tensor]:
        windows, device = self._replay.sample(WINDOWS, WINDOW_STEPS + 1, self._rng), step_reward.device
        steps, mask = {name: part.to(device) for name, part in windows.steps.items()}, windows.mask.to(device)
        h, c = steps["memory"][0].float().unbind(1)
        with mixed_precision(device):
            match = network.match(steps["image"].flatten(0, 1), steps["goal"].flatten(0, 1)).unflatten(0, mask.shape)
            outputs, _ = network(steps["image"], steps["motion"], windows.first.to(device), (h, c), match)
        claim = (functional.softplus(outputs.found) * (steps["far"] & mask)).mean()
        terms = {"replay_claim": self._settings.claim * claim}
        if network.settings.head == "discrete":
            reward = steps["reward"].where(steps["reward"] != 0, step_reward)
            named = steps | {"reward": reward, "value": outputs.value.detach(), "live": steps["live"] & mask}
            taken = steps_among(named, slice(-1))
            returns = lambda_returns(taken, named["value"][-1], self._training.gamma, self._training.trace)
            # With the best logit held fixed, a bump lowers the action that led to it, even if that was the best.
            advantages = ADVANTAGE_SCALE * (outputs.logits - outputs.logits.detach().amax(-1, keepdim=True))
            errors = (outputs.value + of_action(advantages, steps["action"]))[:-1] - returns
            terms["replay_q"] = self._settings.q * live_mean(errors**2, taken)
        return terms

    @torch.no_grad()
    def _memories(self, image: np.ndarray, goal: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """float16 (steps, 2, memory): h and c before each step."""
        memory, first, memories = self._network.blank_memory(1), torch.zeros(1, 1, dtype=torch.bool), []
        pictures = torch.from_numpy(image)
        matches = self._network.match(pictures, torch.tensor(goal)[None])
        for picture, speeds, match in zip(pictures, torch.from_numpy(motion), matches, strict=True):
            memories.append(torch.cat(memory))
            _, memory = self._network(picture[None, None], speeds[None, None], first, memory, match[None, None])
        return torch.stack(memories).half().numpy()
