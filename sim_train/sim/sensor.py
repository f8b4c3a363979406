"""Turns any renderer's clean frame into what an Xtion would give. The loops are float32 so that they vectorise."""

import math

import numpy as np

from policy.observation import nearness
from sim_train.kernels import Record, f32, i32, portable, wide
from sim_train.sim.state import NOISE_OFFSETS, State, draw_between, draw_in, draw_share
from sim_train.world import scene as sc

STEPS_PER_INVERSE_M = 1 / 2.92e-3  # depth comes in steps of 2.92 mm at 1 m, growing with its square
SHADOW_INVERSE_M = 0.45  # a nearer edge that stands out by this much hides a pixel's width from the projector
METER_POINTS = 47


@portable
def choose_camera(robot: Record, camera: Record, rules: Record) -> None:
    """Draws an episode's mount and sensor."""
    camera["z"], camera["tilt_rad"] = draw_in(robot, rules["height_m"]), math.radians(draw_in(robot, rules["tilt_deg"]))
    half_fov_rad, error_rad = math.radians(draw_in(robot, rules["fov_deg"])) / 2, math.radians(rules["mount_error_deg"])
    camera["half_width"] = math.tan(half_fov_rad)
    robot["told_height_m"] = camera["z"] + draw_between(robot, -0.005, 0.005)
    robot["told_tilt_rad"] = camera["tilt_rad"] + draw_between(robot, -error_rad, error_rad)
    robot["told_half_width"] = math.tan(half_fov_rad + draw_between(robot, -error_rad, error_rad) / 2)
    robot["camera_left_m"] = draw_between(robot, -0.0125, 0.0205)  # between the two standard mounts
    robot["frame_age_s"], robot["clock_error_s"] = (
        draw_in(robot, rules["frame_age_s"]),
        draw_between(robot, -0.025, 0.025),
    )
    robot["blind_m"], robot["range_m"] = draw_in(robot, rules["blind_m"]), draw_in(robot, rules["range_m"])
    robot["depth_noise"] = draw_in(robot, rules["depth_noise"])
    robot["hole_share"], robot["glossy_holes"] = (
        draw_in(robot, rules["hole_share"]),
        draw_in(robot, rules["glossy_holes"]),
    )
    # The border where registered depth is dead.
    robot["left"], robot["right"] = draw_between(robot, -1.06, -0.94), draw_between(robot, 0.91, 0.94)
    robot["top"], robot["bottom"] = draw_between(robot, -0.97, -0.92), draw_between(robot, 0.93, 1.05)
    robot["exposure"], robot["saturation"] = draw_in(robot, rules["exposure"]), draw_in(robot, rules["saturation"])
    low, high = 1 - rules["white_balance"], 1 + rules["white_balance"]
    robot["red"], robot["blue"] = draw_between(robot, low, high), draw_between(robot, low, high)
    robot["green"], robot["contrast"] = (
        draw_between(robot, (1 + low) / 2, (1 + high) / 2),
        draw_between(robot, -0.3, 0.3),
    )
    robot["vignette"], robot["blur"] = draw_in(robot, rules["vignette"]), draw_in(robot, rules["blur"])
    robot["colour_noise"] = draw_in(robot, rules["colour_noise"])


@portable
def choose_noise(robot: Record) -> None:
    """Draws a frame's noise."""
    robot["noise_offset"] = int(draw_share(robot) * NOISE_OFFSETS)
    robot["hole_offset"] = int(draw_share(robot) * NOISE_OFFSETS)


@portable
def channel(packed: int, number: int) -> float:
    return f32(i32(packed >> 8 * number & 255))


@portable
def noise_in(packed: int, number: int) -> float:
    """With a deviation of 32."""
    return f32(i32((packed >> 8 * number & 255 ^ 128) - 128))


@portable
def automatic_gain(colour: np.ndarray, pixels: int, exposure: float) -> float:
    total = 1.0
    for point in range(METER_POINTS):
        packed = colour[(point * 2654435761 >> 8) % pixels]
        total += channel(packed, 0) + channel(packed, 1) + channel(packed, 2)
    return min((exposure * 255 * 3 * METER_POINTS / total) ** 0.75, 2.5)


@portable
def develop(level: float, gain: float, contrast: float, noise: float) -> int:
    level = min(level * gain, f32(255))
    level += contrast * level * (f32(255) - level) + noise
    return i32(min(max(level + f32(0.5), f32(0)), f32(255)))


@wide
def sense(state: State, env: int, lane: int, lanes: int) -> None:
    """Fills `signals.image` and `signals.depth_mm`."""
    robot, tables, image, depth_mm = state.robots[env], state.tables, state.signals.image[env], state.flat_depth_mm[env]
    colour, inverse_depth = state.colour[env], state.inverse_depth[env]
    beside = max(state.signals.depth_mm.shape[2] // 80, 1)
    colour_beside, inverse_beside = colour[beside:], inverse_depth[beside:]
    noises, blotches = tables.noise[robot["noise_offset"] :], tables.blotches[robot["hole_offset"] :]
    left, right, top, bottom = robot["left"], robot["right"], robot["top"], robot["bottom"]

    depth_noise, blind, faint = f32(robot["depth_noise"] / 32), f32(1 / robot["blind_m"]), f32(1 / robot["range_m"])
    hole_share, glossy_holes = robot["hole_share"], robot["glossy_holes"]
    for pixel in range(lane, len(image), lanes):
        inverse, surface, blotch = inverse_depth[pixel], colour[pixel] >> 24, f32(blotches[pixel]) * f32(1 / 256)
        steps = inverse * f32(STEPS_PER_INVERSE_M) + depth_noise * noise_in(noises[pixel], 3) + f32(0.5)
        depth_m = f32(STEPS_PER_INVERSE_M) / f32(i32(max(steps, f32(8))))
        holes = hole_share + f32(surface == sc.GLOSSY_FLOOR) * glossy_holes * max(depth_m - f32(1), f32(0.3))
        in_range = (inverse < blind * (f32(1) + f32(0.06) * blotch)) & (
            inverse > faint * (f32(1.2) - f32(0.3) * blotch)
        )
        lit = inverse_beside[pixel] - inverse < f32(SHADOW_INVERSE_M) * (f32(0.7) + blotch)
        x, y = tables.across[pixel], tables.down[pixel]
        framed = (x > left) & (x < right) & (y > top) & (y < bottom)
        returns = (surface != sc.BLACK) & (surface != sc.GLASS) & (blotch >= holes)
        depth_mm[pixel] = i32(f32(in_range & lit & framed & returns) * (depth_m * f32(1000) + f32(0.5)))

    gain = automatic_gain(colour, len(image), robot["exposure"])
    red_gain, green_gain, blue_gain = f32(gain * robot["red"]), f32(gain * robot["green"]), f32(gain * robot["blue"])
    blur, edge = f32(min(robot["blur"] + 0.3 * abs(robot["w_radps"]), 0.5)), f32(1 - 2 * beside / state.scan.shape[2])
    saturation, vignette = robot["saturation"], f32(robot["vignette"] / 2)
    contrast, colour_noise = f32(robot["contrast"] / 255), f32(robot["colour_noise"] / 32)
    for pixel in range(lane, len(image), lanes):
        here, there, noise = colour[pixel], colour_beside[pixel], noises[pixel]
        x, y = tables.across[pixel], tables.down[pixel]
        smear, lens = blur * f32(x < edge), f32(1) + vignette * (f32(0.5) - x * x - f32(0.56) * y * y)
        red = channel(here, 0) + smear * (channel(there, 0) - channel(here, 0))
        green = channel(here, 1) + smear * (channel(there, 1) - channel(here, 1))
        blue = channel(here, 2) + smear * (channel(there, 2) - channel(here, 2))
        grey = (red + green + blue) * (f32(1) - saturation) * f32(1 / 3)
        image[pixel] = (
            develop(grey + saturation * red, red_gain * lens, contrast, colour_noise * noise_in(noise, 0))
            | develop(grey + saturation * green, green_gain * lens, contrast, colour_noise * noise_in(noise, 1)) << 8
            | develop(grey + saturation * blue, blue_gain * lens, contrast, colour_noise * noise_in(noise, 2)) << 16
            | i32(nearness(f32(depth_mm[pixel]))) << 24
        )
