"""Everything that a batch of environments holds, as arrays that a CPU or a CUDA kernel can take."""

from typing import NamedTuple

import numpy as np

from policy import guard_rules
from policy.observation import MOTION_SIZE
from sim_train.kernels import Record, portable
from sim_train.render.builtin.hits import COLUMN_DTYPE, HIT_DTYPE, MAX_HITS
from sim_train.render.interface import CAMERA_DTYPE, Views
from sim_train.world import scene as sc

OUTCOMES = RUNNING, FOUND, COLLISION, FALSE_CLAIM, TIMEOUT = range(5)
OUTCOME_NAMES = ("running", "success", "collision", "false_claim", "timeout")

SUBSTEPS = 5
EXPLORED_CELLS = 64
PADDING = 8  # after a clean frame, so that its last pixels have a neighbour to read
NOISE_OFFSETS = 8192

# The rows of a scan, each with a number for every column of the picture.
SCAN_ROWS = RANK, OBSTACLE, HEIGHT, REACH, TARGET_PX = range(5)

# Labels, which only training reads. In each direction: how near an obstacle is, then how much has been looked over.
DIRECTIONS = 16
AROUND = 2 * DIRECTIONS
TARGET_AHEAD, TARGET_LEFT, TARGET_NEAR, TARGET_SEEN, CLAIM, TARGET_IN_VIEW, LABELS = range(AROUND, AROUND + 7)


def _numbers(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


ROBOT_DTYPE = np.dtype(
    [
        *_numbers("i8", "chance steps episodes target_px target_seen just_seen new_floor new_view"),
        *_numbers("i8", "dropped noise_offset hole_offset"),
        # The truth, then what the base believes and was told, then the pose that it reports for the frame.
        *_numbers("f8", "x y yaw v_mps w_radps driven_m gap_m target_m way_m progress_m blocked"),
        *_numbers("f8", "odometry_x odometry_y odometry_yaw command_v command_w measured_v measured_w"),
        *_numbers("f8", "frame_x frame_y frame_yaw guard_x guard_y trail_x trail_y"),
        # Drawn for each episode: the base, the camera's mount, and that mount as the guard is told it.
        *_numbers("f8", "dead_time_s lag_s speed_gain turn_gain slip gyro_gain"),
        *_numbers("f8", "frame_age_s clock_error_s camera_left_m told_height_m told_tilt_rad told_half_width"),
        *_numbers("f4", "blind_m range_m depth_noise hole_share glossy_holes left right top bottom"),
        *_numbers("f4", "exposure red green blue saturation contrast vignette blur colour_noise"),
        ("path", "f8", (SUBSTEPS, 2)),  # where the robot was during the last step
        ("walked", "f8", sc.MAX_PEOPLE),  # each person's place on their route, in waypoints
        ("stride_m", "f8", sc.MAX_PEOPLE),  # how far they have walked in all
        ("walk_sign", "f8", sc.MAX_PEOPLE),
        ("walk_yaw", "f8", sc.MAX_PEOPLE),
        ("waited_s", "f8", sc.MAX_PEOPLE),
    ],
    align=True,
)


class Tables(NamedTuple):
    """Constants."""

    rules: np.ndarray  # (1,): the settings
    textures: np.ndarray  # those of `views`, as (texture pixels, 4)
    across: np.ndarray  # (pixels,): each pixel's place, from -1 to 1
    down: np.ndarray
    noise: np.ndarray  # four signed bytes a pixel: red, green, blue, depth
    blotches: np.ndarray  # smooth, and uniform from 0 to 255


class Signals(NamedTuple):
    """What passes between the simulator and an agent. Each array starts with the environment."""

    command: np.ndarray  # float32 (3,): v, w, and 1 to claim
    image: np.ndarray  # int32 (pixels,): the observation's four planes
    depth_mm: np.ndarray  # uint16 (height, width)
    motion: np.ndarray
    reward: np.ndarray
    outcome: np.ndarray  # uint8. After an end, the next step ignores its command and begins a new episode
    labels: np.ndarray


class State(NamedTuple):
    views: Views
    tables: Tables
    signals: Signals
    robots: np.ndarray
    colour: np.ndarray  # the clean frame, see `Canvas`
    inverse_depth: np.ndarray
    flat_depth_mm: np.ndarray  # the memory of `signals.depth_mm`
    cells: np.ndarray  # the guard's memory
    explored: np.ndarray
    # Scratch space. A CPU thread uses one row of these for all its environments, which keeps it in the cache.
    columns: np.ndarray
    hits: np.ndarray
    scan: np.ndarray


def make_tables(rules: np.ndarray, textures: np.ndarray, width: int, height: int) -> Tables:
    rng, size = np.random.default_rng(0), width * height + NOISE_OFFSETS
    down, across = (np.mgrid[:height, :width] + 0.5) * 2 / np.array((height, width))[:, None, None] - 1
    noise = np.rint(rng.normal(0, 32, (size, 4))).clip(-127, 127).astype(np.int8)
    blotches, reach = rng.normal(size=size), max(width // 80, 1)
    for stride in (1, 1, 1, width):
        blotches = np.sum([np.roll(blotches, shift * stride) for shift in range(-reach, reach + 1)], 0)
    return Tables(
        rules,
        textures.reshape(-1, 4),
        across.astype(np.float32).ravel(),
        down.astype(np.float32).ravel(),
        noise.view(np.int32).ravel(),
        (blotches.argsort().argsort() * 256 // size).astype(np.uint8),
    )


def allocate_state(
    scenes: sc.Scenes, textures: np.ndarray, rules: np.ndarray, envs: int, width: int, height: int
) -> State:
    """Every environment starts as ended, so that its first step begins an episode."""

    def zeros(dtype: np.typing.DTypeLike, *shape: int) -> np.ndarray:
        return np.zeros((envs, *shape), dtype)

    pixels, depth_mm = width * height, zeros("u2", height, width)
    movers = zeros(sc.BOX_DTYPE, sc.MAX_PEOPLE * sc.PERSON_BOXES)
    return State(
        Views(scenes, np.arange(envs), zeros(CAMERA_DTYPE), movers, textures),
        make_tables(rules, textures, width, height),
        Signals(
            zeros("f4", 3),
            zeros("i4", pixels),
            depth_mm,
            zeros("f4", MOTION_SIZE),
            zeros("f4"),
            np.full(envs, TIMEOUT, np.uint8),
            zeros("f4", LABELS),
        ),
        zeros(ROBOT_DTYPE),
        zeros("i4", pixels + PADDING),
        zeros("f4", pixels + PADDING),
        depth_mm.reshape(envs, pixels),
        zeros("u1", guard_rules.CELLS, guard_rules.CELLS),
        zeros("u1", EXPLORED_CELLS, EXPLORED_CELLS),
        zeros(COLUMN_DTYPE, width),
        zeros(HIT_DTYPE, width, MAX_HITS),
        zeros("f4", len(SCAN_ROWS), width),
    )


@portable
def draw_share(robot: Record) -> float:
    """The next number from 0 to 1 in this episode's own stream, which is the same on every device."""
    robot["chance"] = mixed = (int(robot["chance"]) + 0x9E3779B9) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 16) * 0x21F0AAAD) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 15) * 0x735A2D97) & 0xFFFFFFFF
    return (mixed ^ mixed >> 15) / 2**32


@portable
def draw_between(robot: Record, low: float, high: float) -> float:
    return low + (high - low) * draw_share(robot)


@portable
def draw_in(robot: Record, bounds: np.ndarray) -> float:
    return draw_between(robot, bounds[0], bounds[1])
