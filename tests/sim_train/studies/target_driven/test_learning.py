import multiprocessing
import os
import signal

import numpy as np
import pytest
import torch

from sim_train.overrides import overridden
from sim_train.studies.target_driven import a3c, report, study, trials
from sim_train.studies.target_driven.network import MemoryNetwork, Network
from sim_train.studies.target_driven.settings import A3cSettings, NetworkSettings, StudySettings
from sim_train.studies.target_driven.task import Walkers, make_tasks
from tests.sim_train.studies.target_driven.scenes import corridor

SMALL = NetworkSettings(components=24, width=32, window=3)
SETTINGS = StudySettings(frames=60_000, trial_steps=200, network=SMALL, a3c=A3cSettings(rate=4e-3))
TASKS = make_tasks([corridor(name="a"), corridor(seed=1, name="b")], SETTINGS)


def outputs(network, views):
    state, target = network.blank_state(1), network.embed_targets(np.array([0]))
    for view in views:
        output, state = network(network.embed(np.full((1, 4), view)), target, state)
    return output


@pytest.mark.parametrize(
    ("memory", "reach"), [("none", 0), ("mqn", 3), ("lstm1", 4), ("lstm3", 4), ("rmqn", 4), ("frmqn", 4)]
)
def test_each_memory_reaches_as_far_back_as_it_should(memory, reach):
    torch.manual_seed(0)
    network = Network(memory, TASKS[0].features, SMALL).eval()
    usual = outputs(network, [1] * 5)
    changed = [not torch.equal(outputs(network, [1] * (4 - ago) + [2] + [1] * ago), usual) for ago in range(5)]
    assert changed == [ago <= reach for ago in range(5)]


@pytest.mark.parametrize(("memory", "drops"), [("lstm1", False), ("lstm2", True)])
def test_dropout_acts_between_layers_and_only_in_training(memory, drops):
    torch.manual_seed(0)
    network = Network(memory, TASKS[0].features, SMALL)
    assert torch.equal(outputs(network, [1, 2]), outputs(network, [1, 2])) != drops
    assert torch.equal(outputs(network.eval(), [1, 2]), outputs(network, [1, 2]))


def test_frmqn_follows_the_published_equations():
    torch.manual_seed(0)
    memory = MemoryNetwork("frmqn", SMALL)
    signal, past, hidden, cell, recalled = torch.randn(1, 32), torch.randn(1, 3, 32), *torch.randn(3, 1, 32)
    output, state = memory(signal, (past, hidden, cell, recalled))
    context = memory.context(torch.cat((signal, recalled), 1), (hidden, cell))[0][0]
    recall = (memory.key(past[0]) @ context).softmax(0) @ memory.value(past[0])
    mixed = memory.direct(context) + recall
    assert torch.allclose(output[0], torch.cat((mixed[:16], mixed[16:].relu())), atol=1e-6)
    assert torch.allclose(state[3][0], recall, atol=1e-6)


def test_returns_stop_at_an_episodes_end():
    arrived = np.array([[False, False], [True, False], [False, False]])
    returns = a3c.n_step_returns(arrived, arrived, np.float32([2, 2]), 0.5)
    assert np.allclose(returns, [[0.49, 0.2325], [1, 0.485], [0.99, 0.99]])


def test_a_new_episode_starts_with_no_memory():
    network, generator = Network("frmqn", TASKS[0].features, SMALL), np.random.default_rng(0)
    walkers = Walkers(TASKS[0], 8, 4, generator)
    _, state = a3c.roll_out(
        network, TASKS[0], walkers, network.blank_state(40), A3cSettings(), generator, np.zeros((5, 2), int)
    )
    assert 0 < (walkers.steps == 0).sum() < 40
    for part in state:
        assert np.array_equal(part.flatten(1).any(1), walkers.steps > 0)


def test_trials_count_steps_collisions_and_reward_as_published():
    (task,) = make_tasks([corridor(2)], StudySettings(targets={"corridor": (0, 5)}))
    settings = StudySettings(trials=1000, trial_steps=10)
    best = trials.run_trials(trials.shortest_path(task), task, settings)[0]
    assert best.steps == pytest.approx((1 + 2 + 1 + 1 + 2 + 3 + 2) / 7, abs=0.06)
    assert (best.success, best.collisions) == (1, 0)
    assert best.reward == pytest.approx(10 - 0.01 * (best.steps - 1))
    stuck = trials.run_trials(lambda walkers, walking, _: np.zeros(len(walking), int), task, settings)[1]
    assert (stuck.steps, stuck.success) == (10, 0)
    assert stuck.collisions == pytest.approx(10 - 2 / 7, abs=0.05)  # from two starts the first step is free
    assert stuck.reward == pytest.approx(-0.1 * stuck.collisions - 0.01 * (10 - stuck.collisions))


def test_a_trial_keeps_its_own_memory_when_others_end():
    torch.manual_seed(0)
    network, seen = Network("lstm1", TASKS[0].features, SMALL), []
    network.register_forward_hook(lambda _, inputs, result: seen.append(result[0]))
    walkers, generator = Walkers(TASKS[0], 1, 4, np.random.default_rng(0)), np.random.default_rng(0)
    for second in (np.arange(5), np.array([1, 4])):
        policy = trials.sampled(network, TASKS[0], 1)
        policy(walkers, np.arange(5), generator)
        policy(walkers, second, generator)
    assert torch.allclose(seen[1][[1, 4]], seen[3], atol=1e-6)


@pytest.mark.parametrize("memory", ["none", "lstm1", "mqn"])
def test_training_finds_paths_far_shorter_than_a_random_walks(memory):
    run, taught = a3c.Run(SETTINGS, memory, 0), [task.without(0) for task in TASKS]
    shared = a3c.begin(run, taught)
    a3c.train(run, taught, shared, lambda: None)
    walked = [score.steps for score in trials.run_trials(trials.random_walk, taught[0], SETTINGS)]
    assert report.measures(study.evaluate(run, TASKS, shared))["trained_median_steps"] < np.median(walked) / 2
    steps, shortest = shared.curve.sum((0, 2)).T
    assert steps.sum() == shared.frames.sum()
    assert shortest[-10:].sum() / steps[-10:].sum() > 2 * shortest[0] / steps[0]


def test_workers_share_parameters_and_wait_for_no_other():
    run = a3c.Run(overridden(SETTINGS, {"frames": 10**9}), "none", 0)
    shared, paused, workers = a3c.begin(run, TASKS), [], []

    def watch():
        if not paused:
            workers.extend(child.pid for child in multiprocessing.active_children() if child.name == "a")
            os.kill(workers[0], signal.SIGSTOP)
        paused.append(a3c.Global(*(tensor.clone() for tensor in shared)))
        if len(paused) > 2 and shared.frames[1] > paused[1].frames[1] + 1000:
            os.kill(workers[0], signal.SIGKILL)

    with pytest.raises(ChildProcessError, match="the worker of a ended"):
        a3c.train(run, TASKS, shared, watch)
    assert shared.own[0].equal(paused[1].own[0])
    assert not shared.own[1].equal(paused[1].own[1])
    assert not shared.shared.equal(paused[1].shared)


def test_a_target_converges_when_its_episodes_take_twice_the_shortest_path():
    curve = np.array([[(100, 10), (100, 0)], [(100, 50), (0, 0)], [(100, 90), (100, 49)], [(100, 90), (100, 49)]])
    assert study.converged_frames(curve, 4000) == [2000, None]


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [([90, 191, 289], "better"), ([110, 211, 309], "worse"), ([60, 220, 290], "within the spread")],
)
def test_a_memory_is_called_better_only_beyond_the_spread_over_seeds(steps, verdict):
    def results(counts):
        return [study.Result([trials.Score(1, 0, 0, 1)], [trials.Score(count, 0, 0, 1)]) for count in counts]

    compared = report.compare(results(steps), results([100, 200, 300]))
    assert compared["verdict"] == verdict
    assert compared["gains"][0] == pytest.approx(100 / steps[0] - 1)
