"""Small samples of the benchmark, to catch a change that the shipped policies were not trained for."""

import pytest

from policy.observation import shrink
from policy.runtime import load_policy
from sim_train.evaluate.agents import policy_agent
from sim_train.evaluate.runner import evaluate
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tools.bench import frames


@pytest.mark.parametrize(("name", "least"), [("default", 0.9), ("colour", 0.8)])
def test_a_shipped_policy_finds_the_target_in_unseen_offices(name, least):
    report = evaluate(policy_agent(name), SimSettings(), FIRST_UNSEEN_SEED, 100)
    assert report.success >= least
    assert report.collision <= 0.04


@pytest.mark.parametrize("name", ["default", "colour"])
def test_real_frames_are_claimed_only_once_a_pyramid_is_pasted_in(name, reference_data):
    policy = load_policy(name)
    claims = frames.claims_on(frames.real_pairs(reference_data / "xtion", policy), policy, pastes=2)
    assert (claims["frames"], claims["claimed"]) == (18, 0)
    assert claims["pasted_claimed"] >= 0.9 * claims["pasted"]


def test_the_simulated_sensor_spans_the_statistics_of_real_frames(reference_data):
    real = frames.spread([shrink(*pair) for pair in frames.real_pairs(reference_data / "xtion", load_policy())])
    for name, (low, _, high) in frames.spread(frames.simulated_pairs(frames.SIMULATED_FRAMES)).items():
        assert low <= real[name][1] <= high, name
