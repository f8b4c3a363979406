import itertools

import numpy as np
import pytest

from policy.actions import ACTIONS
from sim_train.sim import state as st
from sim_train.studies.thesis.collect import Collector
from sim_train.studies.thesis.missions import Missions
from sim_train.world import scene as sc

STOP, FORWARD, REVERSE, _, RIGHT = range(5)
TO_OPEN_FLOOR = [RIGHT] * 8 + [FORWARD] * 24  # from the start, down the first room


def collector_of(envs, seeds, hindsight=True, **changes):
    missions = Missions(seeds)
    vars(missions).update(changes)
    return Collector(envs, seeds, missions, hindsight)


def infos(collector):
    return collector.batch.state.views.scenes.info


def far_seeds():
    """Those whose target is out of the first room, and so out of the way."""
    offices = infos(collector_of(40, itertools.count()))
    return itertools.cycle(offices["seed"][offices["other_room"] == 1].tolist())


def play(collector, actions):
    """The next episode of a single robot, which stops once it is out of actions."""
    for action in itertools.chain([] if collector.first[0] else [STOP], actions, itertools.repeat(STOP)):
        for steps, hindsight in collector.step(np.array([action])):
            return {name: array.copy() for name, array in steps.items()}, hindsight


def test_easy_missions_put_the_target_in_the_robots_room_and_ordinary_ones_do_not():
    assert 0.3 < infos(collector_of(40, itertools.count()))["other_room"].mean() < 0.8
    easy = infos(collector_of(40, itertools.count(), easy=True))
    assert not easy["other_room"].any()
    assert len(set(easy["target_x"])) > 10


def test_a_head_start_is_a_clear_spot_within_reach_of_the_same_target_and_faces_its_way():
    usual, ahead = (collector_of(20, itertools.count(), reach_m=reach_m) for reach_m in (100.0, 3.0))
    assert len(set(infos(usual)["start_x"])) == 1
    assert (infos(usual)["target_x"] == infos(ahead)["target_x"]).all()
    nearer = []
    for env, robot in enumerate(ahead.batch.state.robots):
        scene, pose = ahead.batch.scene(env), robot[["x", "y", "yaw"]].item()
        here, there = (sc.cell_at(scene, *sc.offset(pose, forward_m, 0.0)[:2]) for forward_m in (0.0, 0.2))
        assert scene.clearance_cm[here] >= 28 and scene.distance_cm[here] <= 310
        nearer.append(scene.distance_cm[there] < scene.distance_cm[here])
    assert np.mean(nearer) > 0.6


def test_the_rewards_and_the_step_limit_are_the_thesiss():
    collector = collector_of(1, far_seeds())
    waited, _ = play(collector, [])
    assert waited["reward"][waited["live"]].tolist() == [-1] * 150
    crashed, hindsight = play(collector, [FORWARD] * 150)
    assert not hindsight, "there is no room for a target on the robot's own start"
    assert crashed["reward"][:-1].tolist() == [-1] * (len(crashed["live"]) - 2) + [-150]
    assert not play(collector, [])[1], "a collision is not replayed"


@pytest.mark.parametrize("enabled", [True, False])
def test_a_timeout_on_open_floor_is_replayed_with_the_target_in_sight_where_it_ended(enabled):
    collector = collector_of(1, far_seeds(), enabled)
    failed, _ = play(collector, TO_OPEN_FLOOR)
    ended = collector.batch.state.robots[["x", "y"]][0].item()
    again, hindsight = play(collector, [])
    assert failed["outcome"][-2] == st.TIMEOUT and hindsight == enabled
    if enabled:
        steps = len(again["live"]) - 1
        assert again["outcome"][-2] == st.FOUND and again["reward"][-2] == 150
        assert again["action"][:-1].tolist() == TO_OPEN_FLOOR[:steps]
        assert infos(collector)[["target_x", "target_y"]][0].item() == ended
        assert np.mean(collector.batch.clean_colour[0, ..., 3] == sc.TARGET) > 0.05


def test_a_path_that_crosses_the_new_place_early_ends_on_the_target_there():
    collector = collector_of(1, far_seeds())
    there_and_back = [*TO_OPEN_FLOOR, *[FORWARD] * 12, *[REVERSE] * 24]
    failed, _ = play(collector, there_and_back)
    again, hindsight = play(collector, [])
    assert failed["outcome"][-2] == st.TIMEOUT
    assert hindsight and again["outcome"][-2] == st.FOUND
    assert len(again["live"]) <= len(TO_OPEN_FLOOR), "it was touched on the way out"


def test_every_eligible_replay_of_a_wandering_robot_ends_on_the_target():
    collector, chance, outcomes = collector_of(32, itertools.count()), np.random.default_rng(0), []
    while len(outcomes) < 40:
        time, wander = collector.batch.state.robots["steps"], chance.integers(len(ACTIONS), size=32)
        actions = np.where(time < len(TO_OPEN_FLOOR), np.take(TO_OPEN_FLOOR, time, mode="clip"), wander)
        outcomes += [steps["outcome"][-2] for steps, hindsight in collector.step(actions) if hindsight]
    assert set(outcomes) == {st.FOUND}
