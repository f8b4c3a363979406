"""Small samples of the benchmark, to catch a change that the shipped policies were not trained for."""

import cv2
import numpy as np
import pytest
import torch

from policy.goal import goal_input
from policy.observation import shrink
from policy.runtime import load_policy
from sim_train.evaluate.agents import policy_agent
from sim_train.evaluate.runner import evaluate
from sim_train.networks.export import load_network
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tools.bench import frames


@pytest.mark.parametrize(("name", "least"), [("default", 0.9), ("colour", 0.8)])
def test_a_shipped_policy_finds_the_target_in_unseen_offices(name, least):
    report = evaluate(policy_agent(name), SimSettings(), FIRST_UNSEEN_SEED, 100)
    assert report.success >= least
    assert report.collision <= 0.04


@pytest.mark.parametrize("swap", [False, True])
def test_the_photo_policy_goes_to_whichever_object_it_is_shown(swap):
    report = evaluate(policy_agent("photo"), SimSettings(objects=True, swap=swap), FIRST_UNSEEN_SEED, 60)
    assert report.success >= 0.7
    assert report.false_claim <= 0.15


@pytest.mark.parametrize("name", ["default", "colour"])
def test_real_frames_are_claimed_only_once_a_pyramid_is_pasted_in(name, reference_data):
    policy = load_policy(name)
    claims = frames.claims_on(frames.real_pairs(reference_data / "xtion", policy), policy, pastes=2)
    assert (claims["frames"], claims["claimed"]) == (18, 0)
    assert claims["pasted_claimed"] >= 0.9 * claims["pasted"]


@pytest.mark.parametrize(
    ("cut_from", "x", "y", "shown_in"),
    [(12, 120, 266, (10, 11, 12, 13)), (16, 106, 160, (16,)), (16, 214, 110, (16,)), (16, 336, 124, (16,))],
    ids=["extinguisher", "detergent", "milk", "bleach"],
)
def test_a_real_object_matches_best_where_it_stands(reference_data, cut_from, x, y, shown_in):
    """Its photo is cut from one of the real frames, about a model-labelled point of 480x360."""
    pairs = frames.real_pairs(reference_data / "xtion", load_policy())
    large = cv2.resize(pairs[cut_from][0], (480, 360), interpolation=cv2.INTER_AREA)
    goal = torch.tensor(goal_input(large[y - 86 : y + 86, x - 86 : x + 86].copy()))
    match = load_network("photo").match(torch.tensor(np.array([shrink(*pair)[0] for pair in pairs])), goal[None])
    assert set(match.amax((1, 2)).topk(len(shown_in)).indices.tolist()) == set(shown_in)
    row, column = divmod(match[cut_from].argmax().item(), 10)
    assert abs(48 * (column + 0.5) - x) < 48 and abs(48 * (row + 0.5) - y) < 72


def test_the_simulated_sensor_spans_the_statistics_of_real_frames(reference_data):
    real = frames.spread([shrink(*pair) for pair in frames.real_pairs(reference_data / "xtion", load_policy())])
    for name, (low, _, high) in frames.spread(frames.simulated_pairs(frames.SIMULATED_FRAMES)).items():
        assert low <= real[name][1] <= high, name
