import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from policy.guard import Guard
from sim_train.sim import cpu, motion
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import BaseSettings, CameraSettings, SimSettings
from sim_train.sim.site import guard_settings
from sim_train.world import palette
from sim_train.world import scene as sc
from tools.bench.guard import SPEEDS, TrialRoom


def begun(envs=1, generator=None, **settings):
    batch = Batch(SimSettings(**settings), envs, itertools.count(), generator=generator)
    batch.step()
    return batch


def step(batch, v=0.0, w=0.0, claim=0.0):
    batch.signals.command[:] = v, w, claim
    batch.step()
    return batch.signals.outcome[0]


def bare_room(*boxes, **settings):
    """The robot at (1, 3), facing +x, with these boxes before it."""
    batch = begun(generator=TrialRoom(step=True), **settings)
    scene, robot = batch.scene(0), batch.state.robots[0]
    scene.info["boxes"] = 4
    for box in boxes:
        sc.add_box(scene, *box)
    sc.bound_groups(scene)
    robot["x"], robot["y"], robot["yaw"] = 1.0, 3.0, 0.0
    motion.capture(robot, batch.state.views.cameras[0], 0.0)
    batch.run(cpu.RENDER | cpu.SENSE | cpu.CONCLUDE)
    return batch


@pytest.mark.parametrize(
    ("ahead_m", "left_m", "screened", "outcome"),
    [
        (0.98, 0, False, st.FOUND),
        (1.02, 0, False, st.FALSE_CLAIM),
        (0, 0.8, False, st.FALSE_CLAIM),
        (0.9, 0, True, st.FALSE_CLAIM),
    ],
)
def test_a_claim_is_right_only_near_the_target_with_it_in_view(ahead_m, left_m, screened, outcome):
    target = (1 + ahead_m, 3 + left_m, 0.3), (0.175, 0.175), (0, 0.4), palette.TARGET, sc.PYRAMID
    screen = (1.5, 3, 0), (0.02, 0.5), (0, 1), palette.WOOD, sc.BOX
    batch = bare_room(target, *[screen] * screened)
    batch.scene(0).info["target_x"], batch.scene(0).info["target_y"] = target[0][:2]
    batch.run(cpu.CONCLUDE)
    assert step(batch, claim=1) == outcome


@pytest.mark.parametrize(("bottom_m", "outcome"), [(0.0, st.COLLISION), (0.38, st.COLLISION), (0.7, st.RUNNING)])
def test_a_seat_that_misses_the_bumper_is_a_collision_and_a_desk_top_is_not(bottom_m, outcome):
    batch = bare_room(((2, 3, 0), (0.2, 0.2), (bottom_m, bottom_m + 0.04), palette.WOOD, sc.BOX), guard=False)
    assert next((ended for _ in range(25) if (ended := step(batch, 0.3))), st.RUNNING) == outcome


def test_the_steps_run_out_and_the_next_step_begins_a_new_office():
    batch = begun()
    assert [step(batch) for _ in range(601)] == [st.RUNNING] * 599 + [st.TIMEOUT, st.RUNNING]
    assert (batch.scene(0).info[0]["seed"], batch.signals.reward[0]) == (1, 0)


def test_the_base_answers_only_after_its_dead_time():
    batch = bare_room(base=BaseSettings(dead_time_s=(0.25, 0.25), speed_gain=(0.9, 0.9)), guard=False)
    step(batch, 0.3)
    assert batch.state.robots[0]["x"] == 1
    for _ in range(6):
        step(batch, 0.3)
    assert batch.signals.motion[0] == pytest.approx((0.3, 0, 0.27, 0), abs=0.051)


def test_a_dropped_frame_shows_the_last_one_again():
    batch = begun(camera=CameraSettings(dropped_share=1))
    first = batch.image.copy()
    step(batch, w=1.2)
    assert (batch.image == first).all()


@pytest.mark.parametrize(
    ("distance_m", "material", "reads"),
    [(1.5, palette.WOOD, True), (0.3, palette.WOOD, False), (1.5, palette.GLASS, False), (1.5, palette.BLACK, False)],
)
def test_depth_is_blind_near_by_and_on_glass_and_black(distance_m, material, reads):
    batch = bare_room(((1 + distance_m, 3, 0), (0.01, 1), (0, 2), material, sc.BOX))
    middle = batch.signals.depth_mm[0, 20:30, 30:50]
    assert np.median(middle) == pytest.approx(1000 * (distance_m + 0.077) * reads, abs=25)


def test_people_walk_and_never_step_into_a_robot_that_stands_still():
    batch = begun(64, preset="people")
    for _ in range(300):
        step(batch, w=0.5)
        assert not batch.signals.outcome.any()
    assert np.median(batch.state.robots["stride_m"][:, 0]) > 20


@pytest.mark.parametrize("size", [(80, 60), (160, 120)])
def test_the_simulators_guard_is_the_robots_guard(size):
    batch, rng = begun(6, preset="people", width=size[0], height=size[1]), np.random.default_rng(0)
    guards, robots, agreed, slowed = (
        [Guard(guard_settings(batch, env), *size) for env in range(6)],
        batch.state.robots,
        [],
        0,
    )
    for _ in range(120):
        commands = SPEEDS[rng.choice([1, 1, 1, 2, 3, 5, 6], 6)]
        allowed = []
        for env, (guard, robot) in enumerate(zip(guards, robots, strict=True)):
            if not robot["dropped"]:
                guard.observe(batch.signals.depth_mm[env], robot[["frame_x", "frame_y", "frame_yaw"]].item())
            pose = robot[["odometry_x", "odometry_y", "odometry_yaw"]].item()
            allowed.append(guard.limit(*commands[env].tolist(), pose)[0])
        batch.signals.command[:, :2] = commands
        batch.step()
        first_episode = robots["episodes"] == 1
        agreed += np.isclose(allowed, robots["command_v"], atol=1e-4)[first_episode].tolist()
        slowed += (robots["blocked"] > 0).sum()
    assert slowed > 50
    assert np.mean(agreed) > 0.995  # float32 rounding may move a mark to the next cell


def test_the_cuda_kernels_agree_with_the_cpu_in_numbas_cuda_simulator():
    command = [sys.executable, "-m", "tests.sim_train.sim.compare_devices", "2", "5", "32", "24"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    report = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3], env=environment))
    assert min(report[name] for name in ("tracks", "pixels", "labels", "rewards", "cells")) > 0.98
    assert report["driven_m"] > 0.05
    assert (report["renewed"], report["renewed_in_use"]) == (1, 0)
