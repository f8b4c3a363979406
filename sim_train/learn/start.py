"""The network that a run starts from."""

from typing import get_args

import torch
from torch.nn import functional

from policy.errors import InputError
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn
from sim_train.networks.export import load_network
from sim_train.networks.settings import Patch


def starting_network(settings: TrainSettings) -> Drqn:
    torch.manual_seed(settings.seed)
    network = Drqn(settings.network, settings.sim.width, settings.sim.height)
    if settings.init:
        inherit(network, settings.init)
    return network


def inherit(network: Drqn, policy: str) -> None:
    """Takes a policy's weights, which may be for the other head, a smaller image, depth as well, or no goal."""
    source = load_network(policy)
    if source.settings.goal and not network.settings.goal:
        raise InputError(f"{policy} takes a goal picture; set network.goal = true")
    theirs, ours, patch = source.encoder, network.encoder, source.encoder.patch * network.width / source.width
    if patch != ours.patch:
        advice = f"; set network.patch = {patch:.0f}" if patch in get_args(Patch) else ""
        raise InputError(f"{policy}: its image size or patch differs from that of this run{advice}")
    # Each of its pixels becomes the mean of those that now cover the same part of the view.
    patches = theirs.patches.weight.detach().unflatten(1, (theirs.patch, theirs.patch, -1))[..., : ours.planes]
    patches = functional.interpolate(patches.movedim(3, 1), ours.patch, mode="area").movedim(1, 3).flatten(1)
    offered = source.state_dict() | {"encoder.patches.weight": patches * (theirs.patch / ours.patch) ** 2}
    weights = {name: offered.get(name, own) for name, own in network.state_dict().items()}
    if any(weights[name].shape != own.shape for name, own in network.state_dict().items()):
        raise InputError(f"{policy}: its network sizes differ from those of this run")
    network.load_state_dict(weights)
