import json
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from policy.errors import InputError
from policy.runtime import load_policy
from sim_train.learn import checkpoint as cp
from sim_train.learn.offices import training_seeds
from sim_train.learn.rollout import Steps, lambda_returns
from sim_train.learn.settings import TrainSettings
from sim_train.learn.start import starting_network
from sim_train.networks.export import load_network
from sim_train.networks.settings import NetworkSettings
from sim_train.sim import state as st
from sim_train.world.presets import FIRST_UNSEEN_SEED

TINY = """
envs = 16
steps = 16
minibatches = 2
eval_episodes = 2
checkpoint_s = 0
mix = { office = 1 }
[network]
channels = [8, 8, 8]
embedding = 16
memory = 16
hidden = 16
claim_hidden = 8
"""
# Paid for nothing but standing off the guard, a robot has something that it can learn in seconds.
ONLY_BLOCKED = """
[ppo]
learning_rate = 0.01
[sim.rewards]
blocked = -1
step = 0
crowding = 0
new_floor = 0
new_view = 0
first_sight = 0
progress = 0
"""
COMMAND = [sys.executable, "-m", "tools.cli"]


def arguments(folder, text, frames):
    (folder / "train.toml").write_text(text)
    return [
        "train",
        "--config",
        folder / "train.toml",
        "--out",
        folder / "run",
        "--frames",
        str(frames),
        "--device",
        "cpu",
    ]


def run(*words):
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True)


def logged(folder, name):
    return [(event.step, event.value) for event in EventAccumulator(str(folder / "run")).Reload().Scalars(name)]


def test_returns_stop_at_an_ending_and_carry_on_through_a_timeout():
    outcome = torch.tensor([[st.RUNNING] * 2, [st.COLLISION, st.TIMEOUT], [st.RUNNING] * 2])
    value, reward = torch.tensor([[0.0] * 2, [2.0] * 2, [10.0] * 2]), torch.ones(3, 2)
    steps = Steps(*[None] * 8, value, reward, outcome)
    returns = lambda_returns(steps, torch.tensor([4.0, 4.0]), gamma=0.5, trace=0.5)
    assert returns.tolist() == [[1.75, 3.0], [1.0, 6.0], [3.0, 3.0]]


def test_training_never_draws_a_benchmark_seed():
    seeds = training_seeds(0, 1, 2)
    assert 0.99 * FIRST_UNSEEN_SEED < max(next(seeds) for _ in range(20_000)) < FIRST_UNSEEN_SEED


def test_a_killed_run_resumes_and_ends_with_an_evaluated_policy_that_remembers_its_settings(tmp_path):
    words = arguments(tmp_path, TINY + "[sim.rewards]\nfound = 7\n[q]\nshare = 0.3", 256 * 60)
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as first:
        while not (tmp_path / "run" / cp.NAME).exists():
            assert first.poll() is None
            time.sleep(0.01)
        first.kill()
    killed_at = cp.load_checkpoint(tmp_path / "run").progress.frames
    assert 0 < killed_at < 256 * 60

    refused = run(*words, "--seed", "5")
    assert refused.returncode == 1
    assert "another seed" in refused.stderr

    resumed = run("train", "--out", tmp_path / "run", "--device", "cpu", "--json")
    assert json.loads(resumed.stdout)["episodes"] == 2, resumed.stderr
    assert logged(tmp_path, "loss/q")[-1][0] == 256 * 60
    steps = {value.item() for name, value in cp.load_checkpoint(tmp_path / "run").tensors.items() if "step" in name}
    assert steps == {2 * 60}, "the optimiser must go on from where it was"
    origin = load_policy(tmp_path / "run/policy.tflite").manifest.origin
    assert (origin["frames"], origin["settings"]["sim"]["rewards"]["found"]) == (256 * 60, 7)

    assert "ends in .tflite" in run("export", tmp_path / "run", "--out", tmp_path / "run" / cp.NAME).stderr
    assert run("export", tmp_path / "run", "--out", tmp_path / "again.tflite").returncode == 0
    assert load_policy(tmp_path / "again.tflite").sha256 == load_policy(tmp_path / "run/policy.tflite").sha256
    assert json.loads(run("eval", tmp_path / "run" / cp.NAME, "--episodes", "1", "--json").stdout)["episodes"] == 1


def test_two_processes_learn_and_keep_equal_weights(tmp_path):
    """`train` itself fails at the end if the weights differ by a bit."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    words = [
        *torchrun,
        "--local-addr",
        "127.0.0.1",
        "-m",
        "tools.cli",
        *arguments(tmp_path, TINY + ONLY_BLOCKED, 512 * 60),
    ]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    frames, rewards = zip(*logged(tmp_path, "reward"), strict=True)
    assert frames == tuple(range(512, 512 * 61, 512))
    assert np.mean(rewards[:3]) < -0.15
    assert np.mean(rewards[-10:]) > np.mean(rewards[:3]) / 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sim.rewards]\nfund = 1", "fund"),
        ("envs = 30", "multiple of minibatches"),
        ("[sim]\nwidth = 320\nheight = 240\n[network]\nembedding = 2048", "would export to"),
        ("[sim]\nwidth = 128\nheight = 96", "cannot shrink"),
        ("init = 'default'\n[network]\nmemory = 8", "sizes differ"),
    ],
)
def test_a_bad_recipe_is_refused_in_one_line_before_training(tmp_path, text, cause):
    done = run(*arguments(tmp_path, text, 1000))
    lines = [line for line in done.stderr.splitlines() if not line.startswith("loading")]
    assert (done.returncode, len(lines)) == (1, 1)
    assert cause in lines[0]
    assert not (tmp_path / "run").exists()


def test_a_cut_checkpoint_is_named_and_left_alone(tmp_path):
    (tmp_path / cp.NAME).write_bytes(b"\x40\0\0\0\0\0\0\0{")
    with pytest.raises(InputError, match="not a whole turtleseek checkpoint"):
        cp.load_checkpoint(tmp_path)


def test_a_colour_only_network_starts_as_its_parent_would_act_without_depth():
    parent = load_network("default")
    sizes = NetworkSettings(
        **{name: getattr(parent.settings, name) for name in NetworkSettings.__struct_fields__[1:]}, depth=False
    )
    child = starting_network(TrainSettings(init="default", network=sizes))
    image = torch.randint(256, (3, 60, 80, 4), dtype=torch.uint8)
    image[..., 3] = 128  # which the encoder centres to zero
    assert torch.allclose(child.encoder(image), parent.encoder(image), atol=1e-3)
