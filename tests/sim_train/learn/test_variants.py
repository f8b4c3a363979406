"""Continuous speeds and larger images, from training to the emulated robot."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from typer.testing import CliRunner

from policy.actions import FORWARD_MPS, REVERSE_MPS, TURN_RADPS
from policy.errors import InputError
from policy.record import read_episode
from policy.runtime import NO_ACTION, load_policy
from sim_train.learn.checkpoint import load_checkpoint
from sim_train.learn.settings import TrainSettings
from sim_train.learn.start import starting_network
from sim_train.learn.train import with_device_defaults
from sim_train.networks.actors import FIRST_SPREAD, Continuous
from sim_train.networks.export import float_answers, load_network
from sim_train.overrides import overridden
from tests import policies
from tests.sim_train.learn.test_train import ONLY_BLOCKED, TINY, arguments, logged
from tools.cli.main import app

LOWEST, HIGHEST = (-REVERSE_MPS, -TURN_RADPS), (FORWARD_MPS, TURN_RADPS)
CONTINUOUS = {"network": {"head": "continuous"}}
LARGER = {"network": {"patch": 8}, "sim": {"width": 160, "height": 120}}
RECIPES = {
    "continuous": "network.head = 'continuous'",
    "larger": "network.patch = 8\nsim = { width = 160, height = 120 }",
}


def report(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def from_default(changes):
    return starting_network(overridden(TrainSettings(init="default"), changes))


def test_exploring_draws_from_the_gaussian_that_ppo_assumes_and_keeps_to_the_limits():
    torch.manual_seed(0)
    actor, logits = Continuous().requires_grad_(False), torch.tensor([0, 9.0, 0, 0, 0, 9.0, 0, 0, 0]).expand(20_000, 9)
    action, log_chance, speeds = actor.explore(logits, torch.tensor(-1.0))
    assert action.mean(0).tolist() == pytest.approx([FORWARD_MPS, TURN_RADPS / 2], abs=0.01)
    assert action.std(0).tolist() == pytest.approx(FIRST_SPREAD * np.array(HIGHEST), rel=0.03)
    again, entropy = actor.log_chance_and_entropy(logits, action)
    assert torch.equal(again, log_chance)
    assert -log_chance.mean().item() == pytest.approx(entropy[0].item(), abs=0.03)
    assert speeds.amax(0).tolist() == pytest.approx(HIGHEST)
    assert actor.explore(-logits, torch.tensor(-1.0))[2].amin(0).tolist() == pytest.approx(LOWEST)


def test_the_continuous_head_never_reads_a_value_on_the_host():
    """A CUDA graph could not hold that, and a meta tensor has no value to read."""
    actor, logits = Continuous().to("meta"), torch.empty(8, 9, device="meta", requires_grad=True)
    action, _, _ = actor.explore(logits, torch.empty((), device="meta"))
    sum(actor.log_chance_and_entropy(logits, action.detach())).sum().backward()
    assert (logits.grad.shape, actor.spread.grad.shape) == ((8, 9), (2,))


def test_continuous_speeds_are_learned_from_nothing_with_no_q_phase(tmp_path):
    text = TINY + "head = 'continuous'\n" + ONLY_BLOCKED
    report(*arguments(tmp_path, text.replace("checkpoint_s = 0", ""), 256 * 100))
    _, rewards = zip(*logged(tmp_path, "reward"), strict=True)
    assert np.mean(rewards[:3]) < -0.15
    assert np.mean(rewards[-10:]) > np.mean(rewards[:3]) / 3
    assert len(logged(tmp_path, "loss/policy")) == 100
    assert not torch.equal(load_checkpoint(tmp_path / "run").network().actor.spread, Continuous().spread)


def test_exported_speeds_follow_pytorch(tmp_path):
    network = policies.random_network(replace(policies.TINY, head="continuous", patch=8), 64, 48)
    policy = load_policy(policies.export(network, tmp_path / "policy.tflite"))
    (images, motions), memory, speeds = policies.drifting_episode(100, 64, 48), policy.blank_memory(), []
    for image, motion in zip(images, motions, strict=True):
        decision, memory = policy.step(image, motion, memory)
        speeds.append((decision.v_mps, decision.w_radps))
    exact = float_answers(network, images, motions)["speeds"]
    assert (np.abs(speeds - exact).mean(0) < 0.1 * exact.std(0)).all()


def test_a_larger_image_starts_by_seeing_what_its_parent_sees():
    small = torch.randint(2, 254, (3, 60, 80, 4), dtype=torch.uint8)
    large = small.repeat_interleave(2, 1).repeat_interleave(2, 2)
    large[:, ::2] += 2  # detail that leaves each block's mean as it was
    large[:, 1::2] -= 2
    assert torch.allclose(from_default(LARGER).encoder(large), load_network("default").encoder(small), atol=1e-3)
    with pytest.raises(InputError, match=r"set network\.patch = 8"):
        from_default({"sim": LARGER["sim"]})


def test_larger_images_get_fewer_robots():
    assert with_device_defaults(TrainSettings(), "cuda").envs == 4096
    assert with_device_defaults(overridden(TrainSettings(), LARGER), "cuda").envs == 1024


def test_a_q_phase_is_refused_for_continuous_speeds():
    with pytest.raises(InputError, match="no Q phase"):
        overridden(TrainSettings(), CONTINUOUS | {"q": {"share": 0.1}})


@pytest.mark.parametrize("name", RECIPES)
def test_it_trains_from_the_shipped_policy_and_finds_the_target_through_the_daemon(tmp_path, name):
    text = "init = 'default'\nenvs = 4\nsteps = 8\nminibatches = 1\neval_episodes = 5\nppo.learning_rate = 1e-6\n"
    assert report(*arguments(tmp_path, text + RECIPES[name], 64))["success"] >= 0.8
    path = tmp_path / "run/policy.tflite"
    assert report("eval", path, "--float", "--episodes=1")["success"] == 1
    result = report("demo", "--fast", "--episodes=1", "--seed=7", "--policy", path, "--state-dir", tmp_path / "demo")
    assert result["success"] == 1

    policy, steps = load_policy(path), read_episode(Path(result["results"][0]["recording"])).steps
    memory = policy.blank_memory()
    for step in steps:
        decision, memory = policy.step(step.image, step.motion, memory)
        assert (decision.action, (decision.v_mps, decision.w_radps)) == (step.action, step.chosen)
    chosen = np.array([step.chosen for step in steps])
    assert np.array_equal(chosen, chosen.clip(LOWEST, HIGHEST))

    cv2.imwrite(str(tmp_path / "rgb.png"), np.zeros((240, 320, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "depth.png"), np.full((240, 320), 2000, np.uint16))
    looked = report("look", "--policy", path, "--rgb", tmp_path / "rgb.png", "--depth", tmp_path / "depth.png")
    if name == "continuous":
        assert (steps[0].action, looked["action"]) == (NO_ACTION, None)
        assert len(np.unique(chosen.round(2), axis=0)) > 9
    else:
        assert (steps[0].image.shape, len(looked["q"])) == ((120, 160, 4), 9)
