import cv2
import numpy as np
import pytest

from policy import body
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import scene as sc
from sim_train.world.maps import MapOffices
from sim_train.world.maps.reading import read_map
from sim_train.world.paths import ROOMY_CM
from sim_train.world.presets import WorldSettings
from tests.sim_train.world.maps.saved import save_map, two_rooms

SCANS = ("willow", "levine_lobby", "cic", "rbk_warehouse", "upstairs", "yujin_room", "stata_basement")
FINE_M = 0.025


@pytest.fixture(params=SCANS)
def scan(request, reference_data):
    return next((reference_data / "maps" / request.param).glob("*.yaml"))


def episodes(path, count):
    offices = MapOffices(path, WorldSettings())
    scenes = sc.allocate_scenes(count, offices.boxes, offices.cells)
    for seed in range(count):
        offices.fill(scenes, seed, seed)
    return scenes


def clearances_m(path):
    """On one fine grid: the distance to the map's cells that are not free, and the exact distance to the walls."""
    raster, walls = read_map(path), MapOffices(path, WorldSettings()).building.walls
    left, bottom, width, height = cv2.boundingRect(raster.free.astype(np.uint8))
    split = round(raster.cell_m / FINE_M)
    free = np.pad(raster.free[bottom : bottom + height, left : left + width].repeat(split, 0).repeat(split, 1), 1)
    fine_m = raster.cell_m / split
    of_cells = (cv2.distanceTransform(free.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) - 0.5) * fine_m
    ys, xs = ((np.arange(n) - 0.5 + low * split) * fine_m for n, low in zip(free.shape, (bottom, left), strict=True))
    of_walls = np.full(free.shape, 0.5)
    for wall in walls:
        reach_m = sc.radius_m(wall) + 0.5
        rows, columns = (
            slice(*at.searchsorted(wall[axis] + reach_m * np.array((-1, 1)))) for at, axis in ((ys, "y"), (xs, "x"))
        )
        along, across = sc.to_local(wall, xs[columns] - wall["x"], ys[rows, None] - wall["y"])
        gap_m = np.hypot((abs(along) - wall["half_x"]).clip(0), (abs(across) - wall["half_y"]).clip(0))
        of_walls[rows, columns] = np.minimum(of_walls[rows, columns], gap_m)
    return of_cells, of_walls


def reached(cells, start=True):
    """The connected part of `cells` that holds most of `start`."""
    _, part_at = cv2.connectedComponents(cells.astype(np.uint8))
    return part_at == np.bincount(part_at[start & cells]).argmax()


def test_the_walls_of_a_scan_keep_its_doors_open_and_the_unexplored_out(scan):
    of_cells, of_walls = clearances_m(scan)
    for radius_m in (body.RADIUS_M, ROOMY_CM / 100):
        in_scan = reached(of_cells >= radius_m + 0.025)
        in_walls = reached(of_walls >= radius_m, in_scan)
        assert in_walls[in_scan].mean() > 0.995
        assert of_cells[in_walls].min() > radius_m - 0.11  # its corners are cut, by about a cell at most
    beside_free = cv2.dilate((of_cells > 0).astype(np.uint8), np.ones((7, 7)))
    assert beside_free[reached(of_walls > 0.02, in_scan)].all()  # not even a thing 4 cm wide gets out


def test_episodes_on_a_scan_are_2_to_10_m_long_on_its_free_floor(scan):
    raster, info = read_map(scan), episodes(scan, 20).info
    assert ((info["shortest_m"] >= 2) & (info["shortest_m"] <= 10) & (info["max_steps"] == 1500)).all()
    for end in ("start", "target"):
        assert raster.free[tuple((info[f"{end}_{axis}"] / raster.cell_m).astype(int) for axis in "yx")].all()
    assert len(np.unique(info["target_x"])) > 12


def test_walls_close_every_view(tmp_path):
    pixels = np.zeros((300, 300), np.uint8)
    cv2.fillPoly(pixels, [np.random.default_rng(0).integers(10, 290, (12, 2), np.int32)], 254)
    batch = Batch(SimSettings(map=str(save_map(tmp_path, pixels))), 16, threads=1)
    batch.signals.command[:] = 0, 1.2, 0
    for _ in range(50):
        batch.step()
        assert batch.clean_inverse_depth.min() > 1 / 21  # the picture's diagonal
    batch.close()


@pytest.mark.parametrize("degrees", [0, 17, 45])
def test_furniture_leaves_a_door_of_75_cm_open_at_any_angle(tmp_path, degrees):
    turn = cv2.getRotationMatrix2D((170, 120), degrees, 1)
    pixels = cv2.warpAffine(np.pad(two_rooms(), 60), turn, (340, 260), flags=cv2.INTER_NEAREST)
    pixels = cv2.erode(pixels, np.ones((2, 1)))  # turning breaks up a wall one cell thick
    scenes = episodes(save_map(tmp_path, pixels), 40)
    joined = (scenes.distance_cm < sc.UNREACHABLE_CM).sum((1, 2)) / (scenes.clearance_cm >= ROOMY_CM).sum((1, 2))
    assert (joined > 0.8).mean() >= 0.95
    assert 0.4 < scenes.info["other_room"].mean() < 0.9
    assert all(
        (boxes[:count]["shape"] == sc.BOX).sum() > 3
        for boxes, count in zip(scenes.boxes, scenes.info["boxes"], strict=True)
    )


def test_the_target_also_stands_in_narrow_corridors(tmp_path):
    pixels = np.zeros((120, 520), np.uint8)
    pixels[10:90, 10:110] = pixels[40:64, 110:440] = 254  # 20 m² of room, and as much of corridor 1.2 m wide
    assert 0.2 < (episodes(save_map(tmp_path, pixels), 60).info["target_x"] > 6).mean() < 0.6


def test_no_episode_passes_a_gap_narrower_than_the_robot(tmp_path):
    info = episodes(save_map(tmp_path, two_rooms(door_cells=6)), 20).info
    assert np.array_equal(info["start_x"] > 5, info["target_x"] > 5)


@pytest.mark.parametrize("scale", [0.25, 5])
def test_the_size_of_a_cell_does_not_move_the_walls(tmp_path, scale):
    pixels = np.zeros((120, 220), np.uint8)
    pixels[20:100, 40:200] = 254
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    walls = MapOffices(save_map(tmp_path, pixels, resolution=0.05 / scale), WorldSettings()).building.walls
    assert [walls["x"].min(), walls["x"].max(), walls["y"].min(), walls["y"].max()] == pytest.approx(
        [2, 10, 1, 5], abs=0.07
    )


def test_an_episode_is_fixed_by_its_map_and_seed(tmp_path):
    path = save_map(tmp_path, two_rooms())
    first, again = episodes(path, 3), episodes(path, 3)
    MapOffices(path, WorldSettings()).fill(again, 0, 2)  # over another episode
    count = first.info["boxes"][2]
    assert first.info[2] == again.info[0] != first.info[0]
    assert np.array_equal(first.boxes[2, :count], again.boxes[0, :count])
