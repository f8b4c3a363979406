"""A network's float weights as an agent. This is the only part of evaluation that needs torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from policy.claim import claims
from sim_train.evaluate.agents import Agent, Command
from sim_train.networks.export import load_network
from sim_train.sim.batch import Batch


def float_agent(path: Path) -> Agent:
    """The weights in a training checkpoint or a policy file."""
    if path.suffix == ".safetensors":
        from sim_train.learn.checkpoint import load_checkpoint_network

        network = load_checkpoint_network(path)
    else:
        network = load_network(path)
    network.requires_grad_(False)

    def drive(batch: Batch, goal: np.ndarray | None = None) -> Iterator[Command]:
        torch.set_num_threads(1)  # episodes already run side by side
        image, motion = torch.from_numpy(batch.image)[None], torch.from_numpy(batch.signals.motion)[None]
        memory, first = network.blank_memory(1), torch.zeros(1, 1, dtype=torch.bool)
        goals = None if goal is None else torch.from_numpy(goal)[None]
        while True:
            outputs, memory = network(image, motion, first, memory, network.match(image[0], goals)[None])
            v_mps, w_radps = network.actor.best_speeds(outputs.logits[0, 0]).tolist()
            yield v_mps, w_radps, claims(network.claim_logit(outputs).item())

    return Agent(path.stem, "float", drive, (network.width, network.height), network.settings.goal)
