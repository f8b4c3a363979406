"""The two update rules, and the auxiliary losses that go with both. Each returns named terms, to be summed."""

import torch
from torch import Tensor
from torch.nn import functional

from sim_train.learn.rollout import Steps
from sim_train.learn.settings import AuxiliarySettings, PpoSettings, QSettings
from sim_train.networks import actors
from sim_train.networks.drqn import Outputs
from sim_train.sim import state as st

RECALLED = st.TARGET_SEEN + 1  # the labels that the network is asked to recall


def live_mean(values: Tensor, steps: Steps) -> Tensor:
    return (values * steps.live).sum() / steps.live.sum().clamp(min=1)


def of_action(values: Tensor, steps: Steps) -> Tensor:
    return actors.of_action(values, steps.action)


def ppo(
    actor: actors.AnyActor, outputs: Outputs, steps: Steps, returns: Tensor, done: Tensor, settings: PpoSettings
) -> dict[str, Tensor]:
    """`done` is the share of the phase that has passed."""
    advantage = returns - steps.value
    advantage = advantage - live_mean(advantage, steps)
    advantage = advantage * (live_mean(advantage**2, steps) + 1e-8).rsqrt()
    log_chance, entropy = actor.log_chance_and_entropy(outputs.logits, steps.action)
    ratio = (log_chance - steps.log_chance).exp()
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantage)
    entropy_weight = settings.entropy[0] + done * (settings.entropy[1] - settings.entropy[0])
    return {
        "policy": -live_mean(gain, steps),
        "value": settings.value * live_mean((outputs.value - returns) ** 2, steps),
        "entropy": -entropy_weight * live_mean(entropy, steps),
    }


def q_lambda(outputs: Outputs, steps: Steps, returns: Tensor, settings: QSettings) -> dict[str, Tensor]:
    return {"q": settings.weight * live_mean((of_action(outputs.q, steps) - returns) ** 2, steps)}


def auxiliary(outputs: Outputs, recalled: Tensor, steps: Steps, settings: AuxiliarySettings) -> dict[str, Tensor]:
    errors = (recalled - steps.labels[..., :RECALLED]) ** 2
    claim = functional.binary_cross_entropy_with_logits(outputs.found, steps.labels[..., st.CLAIM], reduction="none")
    return {
        "clearance": settings.clearance * live_mean(errors[..., : st.DIRECTIONS].mean(-1), steps),
        "coverage": settings.coverage * live_mean(errors[..., st.DIRECTIONS : st.AROUND].mean(-1), steps),
        "target": settings.target * live_mean(errors[..., st.AROUND :].mean(-1), steps),
        "claim": settings.claim * live_mean(claim, steps),
    }
