import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from policy.errors import InputError
from sim_train.environment import CLAIM
from sim_train.world.presets import FIRST_UNSEEN_SEED

NAME = "turtleseek/Office-v0"
STOP, FORWARD = 0, 1


def test_importing_registers_the_environment_and_loads_nothing_heavy():
    code = f"import sys, gymnasium, sim_train; gymnasium.spec('{NAME}'); print({{'numba', 'torch'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"preset": "people", "width": 160, "height": 120}, {"objects": True}])
def test_gymnasiums_checker_passes(settings):
    with gymnasium.make(NAME, render_mode="rgb_array", **settings) as env:
        check_env(env.unwrapped)
        assert env.reset()[0]["image"].shape == (settings.get("height", 60), settings.get("width", 80), 4)
        assert env.render().std() > 10


def test_among_objects_each_episode_comes_with_its_own_photo():
    with gymnasium.make(NAME, objects=True) as env, closing(gymnasium.make_vec(NAME, 2, objects=True)) as envs:
        first = envs.reset(seed=4)[0]["goal"]
        assert np.array_equal(envs.step(np.array([STOP, CLAIM]))[0]["goal"], first)
        after, *_, info = envs.step(np.array([STOP, STOP]))
        assert np.array_equal(after["goal"][0], first[0]) and not np.array_equal(after["goal"][1], first[1])
        assert np.array_equal(env.reset(seed=5)[0]["goal"], first[1])
        assert np.array_equal(env.reset(seed=int(info["seed"][1]))[0]["goal"], after["goal"][1])


def play(envs, first_seed, **keywords):
    """All that the environment of seed 12 returns over several episodes, while the others do other things."""
    row, generator = 12 - first_seed, np.random.default_rng(0)
    with closing(gymnasium.make_vec(NAME, envs, preset="people", **keywords)) as batch:
        batch.reset(seed=first_seed)
        batch.action_space.seed(envs)
        steps = []
        for action in generator.choice(10, 150, p=[0.107] * 9 + [0.037]):
            actions = batch.action_space.sample()
            actions[row] = action
            seen, *rest, info = batch.step(actions)
            assert seen in batch.observation_space
            told = {key: info[key][row] for key in ("seed", "outcome") if key in info and info[f"_{key}"][row]}
            steps.append((seen["image"][row].tobytes(), *seen["motion"][row], *(part[row] for part in rest), told))
    return steps


def test_a_seed_and_its_actions_fix_the_episodes_whatever_the_batch_or_the_threads():
    single = play(1, 12, vectorization_mode="sync")
    assert len({step[-1].get("seed") for step in single}) > 3
    assert play(1, 12) == play(5, 10, threads=1) == play(40, 3, threads=3) == single


def finish(env, action):
    env.reset(seed=4)
    while not any((step := env.step(action))[2:4]):
        pass
    return *step[2:4], step[4]["outcome"]


def test_only_running_out_of_steps_truncates():
    with gymnasium.make(NAME, guard=False) as env:
        assert finish(env, STOP) == (False, True, "timeout")
        assert finish(env, FORWARD) == (True, False, "collision")
        assert finish(env, CLAIM) == (True, False, "false_claim")
        with pytest.warns(UserWarning, match="call reset"):
            assert env.step(FORWARD)[1:4] == (0, True, False)


def test_unseeded_resets_keep_off_the_benchmark():
    with gymnasium.make(NAME) as env:
        assert env.reset(seed=FIRST_UNSEEN_SEED)[1] == {"seed": FIRST_UNSEEN_SEED}
        seeds = {env.reset()[1]["seed"] for _ in range(50)}
    assert len(seeds) == 50
    assert max(seeds) < FIRST_UNSEEN_SEED


def test_an_observation_is_not_overwritten_by_the_next():
    with closing(gymnasium.make_vec(NAME, 2)) as envs:
        assert (envs.reset(seed=1)[0]["image"] != envs.step([3, 4])[0]["image"]).any()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"presets": "large"}, "presets"), ({"width": 81}, "width"), ({"camera": {"blind": 1}}, "blind")],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make(NAME, **settings)


@pytest.mark.parametrize("action", [-1, 10, 1.5, np.int64(-1)])
def test_an_action_out_of_range_is_refused(action):
    for env, given in ((gymnasium.make(NAME), action), (gymnasium.make_vec(NAME, 2), [0, action])):
        with closing(env):
            env.reset(seed=0)
            with pytest.raises(InputError, match="0 to 9"):
                env.step(given)
