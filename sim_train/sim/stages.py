"""One step of one environment, as stages that run in order.

A stage is called as `stage(state, env, scratch, lane, lanes)`. A CPU runs it as the only lane. A GPU runs a wide
stage on many lanes at once, and waits for them all before the next stage.
"""

import numpy as np

from policy.actions import STEP_S
from sim_train.kernels import portable, wide
from sim_train.render.builtin.draw import draw
from sim_train.render.builtin.hits import eye_of
from sim_train.render.builtin.spans import Canvas
from sim_train.sim import guard, judge, labels, motion, people, sensor
from sim_train.sim import state as st
from sim_train.sim.rewards import reward
from sim_train.world import scene as sc


@portable
def wipe(grid: np.ndarray, lane: int, lanes: int) -> None:
    for i in range(grid.shape[0]):
        for j in range(lane, grid.shape[1], lanes):
            grid[i, j] = 0


@portable
def begin_episode(state: st.State, env: int, scene: sc.Scenes) -> None:
    robot, camera, rules, info = state.robots[env], state.views.cameras[env], state.tables.rules[0], scene.info[0]
    robot["episodes"] += 1
    # Practice may meet an office twice, and then meets it with another robot.
    salt = robot["episodes"] * 1_000_003 if rules["practice"] else 0
    robot["chance"] = 0 if info["touch_wins"] else ((info["seed"] + salt) * 0x2545F491) & 0xFFFFFFFF
    motion.choose_base(robot, rules)
    sensor.choose_camera(robot, camera, rules)
    robot["x"], robot["y"], robot["yaw"] = info["start_x"], info["start_y"], info["start_yaw"]
    robot["odometry_x"] = robot["odometry_y"] = robot["odometry_yaw"] = robot["trail_x"] = robot["trail_y"] = 0.0
    robot["v_mps"] = robot["w_radps"] = robot["command_v"] = robot["command_w"] = 0.0
    robot["measured_v"] = robot["measured_w"] = 0.0
    robot["guard_x"] = robot["guard_y"] = robot["driven_m"] = robot["blocked"] = 0.0
    robot["steps"] = robot["target_seen"] = robot["dropped"] = 0
    robot["way_m"] = info["shortest_m"]
    for person in range(sc.MAX_PEOPLE):
        robot["walked"][person] = robot["stride_m"][person] = robot["waited_s"][person] = robot["walk_yaw"][person] = (
            0.0
        )
        robot["walk_sign"][person] = 1.0
    people.walk(robot, scene, state.views.movers[env], 0.0)
    motion.capture(robot, camera, 0.0)
    sensor.choose_noise(robot)


@portable
def carry_out(state: st.State, env: int, scene: sc.Scenes) -> int:
    """Applies the command and returns the outcome. A claim is about the frame already seen, and needs no new one."""
    robot, rules, command, info = state.robots[env], state.tables.rules[0], state.signals.command[env], scene.info[0]
    robot["steps"] += 1
    robot["dropped"] = 1
    if not info["touch_wins"]:
        claimed = command[2] > 0
        if (claimed or rules["practice"]) and judge.is_found(
            robot, judge.FOUND_M if claimed else judge.PRACTICE_M, judge.FOUND_PX
        ):
            return st.FOUND
        if claimed and not rules["practice"]:
            return st.FALSE_CLAIM
    asked_mps, w_radps = np.float64(command[0]), np.float64(command[1])
    guarded = rules["guard"] and not info["touch_wins"]
    v_mps = guard.limit_speed(robot, state.cells[env], asked_mps, w_radps) if guarded else asked_mps
    robot["blocked"] = 1 - v_mps / asked_mps if asked_mps != 0 else 0.0
    people.walk(robot, scene, state.views.movers[env], STEP_S)
    motion.drive(robot, state.views.cameras[env], rules, v_mps, w_radps)
    sensor.choose_noise(robot)
    robot["dropped"] = st.draw_share(robot) < rules["dropped_share"]
    robot["gap_m"], nearest = motion.nearest_box(scene, state.views.movers[env], robot["path"], rules["robot_height_m"])
    if robot["gap_m"] <= 0:
        is_target = (
            nearest < info["boxes"] and scene.materials[scene.boxes[nearest]["material"]]["surface"] == sc.TARGET
        )
        return st.FOUND if info["touch_wins"] and is_target else st.COLLISION
    return st.TIMEOUT if robot["steps"] >= info["max_steps"] else st.RUNNING


@portable
def advance(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    scene = sc.scene_at(state.views.scenes, state.views.slots[env])
    if state.signals.outcome[env] == st.RUNNING:
        state.signals.outcome[env] = carry_out(state, env, scene)
    else:
        begin_episode(state, env, scene)
        state.signals.outcome[env] = st.RUNNING


@portable
def render(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    """Runs before any other renderer too, since the sensor and the judge need each pixel's surface."""
    if not state.robots[env]["dropped"]:
        views, (height, width) = state.views, state.signals.depth_mm.shape[1:]
        canvas = Canvas(state.colour[env], state.inverse_depth[env], state.tables.textures)
        eye, scene = eye_of(views.cameras[env], width, height, lane, lanes), sc.scene_at(views.scenes, views.slots[env])
        draw(eye, canvas, scene, views.movers[env], state.columns[scratch], state.hits[scratch])


@wide
def sense(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    if not state.robots[env]["dropped"]:
        sensor.sense(state, env, lane, lanes)


@wide
def scan(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    if not state.robots[env]["dropped"]:
        guard.scan_columns(state, env, scratch, lane, lanes)
    judge.count_target(state, env, scratch, lane, lanes)
    if state.robots[env]["steps"] == 0:
        wipe(state.cells[env], lane, lanes)
        wipe(state.explored[env], lane, lanes)


@portable
def clear(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    if not state.robots[env]["dropped"]:
        guard.clear_cells(state, env, scratch, lane, lanes)
    if state.tables.rules[0]["practice"]:
        labels.label_surroundings(state, env, sc.scene_at(state.views.scenes, state.views.slots[env]), lane, lanes)


@portable
def conclude(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    robot, rules, signals = state.robots[env], state.tables.rules[0], state.signals
    scene = sc.scene_at(state.views.scenes, state.views.slots[env])
    if not robot["dropped"]:
        guard.mark_obstacles(state, env, scratch)
    judge.measure_target(state, env, scratch, scene)
    judge.measure_search(state, env, scene)
    signals.reward[env] = reward(robot, signals.outcome[env], rules) if robot["steps"] else 0.0
    signals.motion[env, 0], signals.motion[env, 1] = robot["command_v"], robot["command_w"]
    signals.motion[env, 2], signals.motion[env, 3] = robot["measured_v"], robot["measured_w"]
    if rules["practice"]:
        labels.label_target(robot, scene, signals.labels[env])
