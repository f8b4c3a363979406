import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from policy.runtime import policy_path, shipped_names
from sim_train.evaluate.agents import policy_agent
from sim_train.networks.export import float_answers, load_network
from sim_train.networks.settings import NetworkSettings
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tests.policies import drifting_episode, export, random_network

ROOT = Path(__file__).parents[2]
PYTHONS = {"ai_edge_litert": Path(sys.executable), "tflite_runtime": ROOT / ".venv-tflite/bin/python"}
UNTRAINED = {"untrained": NetworkSettings(), "untrained-colour": NetworkSettings(depth=False)}


def searches_by(policy_file):
    """Whole episodes that a policy drives: images (steps, 60, 80, 4), motions (steps, 4) and perhaps goals."""
    agent, episodes = policy_agent(policy_file), []
    settings = SimSettings(objects=agent.takes_goal)
    batch, photographer = Batch(settings, 1), Photographer(settings)
    for seed in range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + 20):
        batch.begin([seed])
        goal = [photographer.goal(seed)] * agent.takes_goal
        seen, commands = [], agent.drive(batch, *goal)
        while not batch.signals.outcome[0]:
            seen.append((batch.image[0].copy(), batch.signals.motion[0].copy(), *goal))
            batch.signals.command[0] = next(commands)
            batch.step()
        episodes.append(tuple(map(np.array, zip(*seen, strict=True))))
    return episodes


@pytest.fixture(scope="module", params=[*UNTRAINED, *shipped_names()])
def case(request, tmp_path_factory):
    """A policy file, a file of episodes, and PyTorch's answers over them."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param in UNTRAINED:
        network = random_network(UNTRAINED[request.param])
        path = export(network, folder / "policy.tflite")
        episodes = [drifting_episode(600, seed=seed) for seed in range(2)]
    else:
        network, path = load_network(request.param), policy_path(request.param)
        episodes = searches_by(path)
    inputs = dict(zip(("image", "motion", "goal"), map(np.concatenate, zip(*episodes, strict=True)), strict=False))
    first = np.concatenate([np.arange(len(episode[0])) == 0 for episode in episodes])
    np.savez(folder / "episodes.npz", first=first, **inputs)
    answers = [float_answers(network, *episode) for episode in episodes]
    return path, folder / "episodes.npz", {key: np.concatenate([a[key] for a in answers]) for key in ("q", "found")}


@pytest.mark.parametrize("runtime", PYTHONS)
def test_the_runtime_agrees_with_pytorch_over_whole_episodes(case, runtime, tmp_path):
    if not PYTHONS[runtime].exists():
        pytest.skip("`make test` installs tflite-runtime, on Linux with Python 3.10 or 3.11")
    path, episodes, exact = case
    command = [PYTHONS[runtime], "-m", "tests.policy.replay", path, episodes, tmp_path / "out.npz"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    replayed, best = np.load(tmp_path / "out.npz"), exact["q"].argmax(1)
    assert replayed["runtime"] == runtime
    assert np.bincount(best).max() < 0.9 * len(best), "agreeing on one action for ever would prove nothing"
    agreement = np.mean(replayed["action"] == best)
    print(f"{path.stem} in {runtime}: {agreement:.1%} of {len(best)} actions")
    assert agreement >= 0.97
    assert np.abs(replayed["found"] - exact["found"][:, 0]).mean() < 0.02 * (1 + np.abs(exact["found"]).mean())
