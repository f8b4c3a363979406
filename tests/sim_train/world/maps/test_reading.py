import numpy as np
import pytest

from policy.errors import InputError
from sim_train.world.maps import MapOffices
from sim_train.world.maps.reading import read_map
from sim_train.world.presets import WorldSettings
from sim_train.world.scene import allocate_scenes
from tests.sim_train.world.maps.saved import save_map, two_rooms

GREY = two_rooms()
FREE = (GREY == 254)[::-1]
OPAQUE = np.full_like(GREY, 255)
SEEN = np.where(GREY == 205, 0, OPAQUE)
WHITENED = np.where(GREY == 205, 255, GREY)

FORMS = {
    "as ROS 1 saves": (GREY, {}),
    "Nav2's threshold, under which grey reads as free": (GREY, {"free_thresh": 0.25, "mode": "trinary"}),
    "grey shifted by an editor": (np.where(GREY == 205, 207, GREY), {}),
    "opaque alpha": (np.dstack((GREY, GREY, GREY, OPAQUE)), {"image": "map.png"}),
    "scale, transparent where unknown": (np.dstack((WHITENED, SEEN)), {"image": "map.png", "mode": "scale"}),
    "raw": (np.select([GREY == 254, GREY == 0], [0, 100], 255).astype(np.uint8), {"mode": "raw"}),
    "negated": (255 - GREY, {"negate": "true"}),
    "16 bits": (GREY * np.uint16(257), {"image": "map.png"}),
    "odd numbers": (GREY, {"resolution": "5e-2", "origin": "[0, 0, -nan]", "negate": "0.0"}),
    "accents": (GREY, {"image": "étage 2.bmp"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_map_gives_the_same_floor(tmp_path, form):
    pixels, changes = FORMS[form]
    raster = read_map(save_map(tmp_path, pixels, **changes))
    assert raster.cell_m == 0.05
    assert np.array_equal(raster.free, FREE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    path = save_map(tmp_path, GREY, image="büro.pgm")
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert np.array_equal(read_map(path).free, FREE)


@pytest.mark.parametrize(("saved", "named"), [("\u00e9.pgm", "e\u0301.pgm"), ("e\u0301.pgm", "\u00e9.pgm")])
def test_a_picture_is_found_however_its_accents_are_stored(tmp_path, saved, named):
    save_map(tmp_path, GREY, image=saved)
    assert np.array_equal(read_map(save_map(tmp_path, None, image=named)).free, FREE)


@pytest.mark.parametrize("image", ["/no/such/map.pgm", "/no/such/old_name.pgm", "~/no/such/map.pgm", r"C:\a\map.pgm"])
def test_a_picture_named_by_another_machines_path_is_found_beside_the_file(tmp_path, image):
    save_map(tmp_path, GREY)
    assert np.array_equal(read_map(save_map(tmp_path, None, image=image)).free, FREE)


@pytest.mark.parametrize(
    ("name", "free_cells"),
    [("upstairs", 16207), ("cic", 525914), ("yujin_room", 18991), ("levine_lobby", 98912), ("testmap2", 88)],
)
def test_real_maps_have_the_free_cells_that_ros_documents(reference_data, name, free_cells):
    raster = read_map(next((reference_data / "maps" / name).glob("*.yaml")))
    assert 0.99 * free_cells < raster.free.sum() <= free_cells


def refusal(path):
    with pytest.raises(InputError) as caught:
        offices = MapOffices(path, WorldSettings())
        offices.fill(allocate_scenes(1, offices.boxes, offices.cells), 0, 0)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)
    return str(caught.value)


def speckled():
    pixels = np.full((2000, 2000), 254, np.uint8)
    pixels[40::8, ::8] = 0
    return pixels


@pytest.mark.parametrize(
    ("pixels", "changes", "cause"),
    [
        (GREY, {"resolution": None}, "needs `resolution`"),
        (GREY, {"resolution": "0,05"}, "`resolution` is '0,05'"),
        (GREY, {"resolution": "nan"}, "`resolution` is 'nan'"),
        (GREY, {"resolution": "[1]"}, "`resolution` must be a single value"),
        (GREY, {"origin": "[0, 0]"}, "`origin` must be"),
        (GREY, {"origin": "[0, 0"}, "not a map's YAML file"),
        (GREY, {"mode": "binary"}, "`mode` is 'binary'"),
        (GREY, {"resolution": "0.05\nresolution: 0.1"}, "`resolution` is given twice"),
        (GREY, {"negate": 2}, "`negate` is '2'"),
        (GREY, {"free_thresh": 0.9}, "`free_thresh` is '0.9'"),
        (None, {}, "'map.pgm' was not found"),
        (np.full_like(GREY, 205), {}, "no free space"),
        (GREY, {"resolution": 0.005}, "wide enough"),
        (np.full((26, 26), 254, np.uint8), {}, "no room for an episode"),
        (np.full((10, 6000), 254, np.uint8), {}, "the limit is 250 m"),
        (speckled(), {}, "wall pieces"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, pixels, changes, cause):
    assert cause in refusal(save_map(tmp_path, pixels, **changes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5 100 100 255 short", "cut short"),
        (b"<html>", "not a picture"),
        (b"P5 9000 9000 255 ", "crop it"),
        (b"P5 90000 90000 255 ", "crop it"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "map.pgm").write_bytes(content)
    assert cause in refusal(save_map(tmp_path, None))


def test_what_is_not_a_yaml_file_is_refused(tmp_path):
    save_map(tmp_path, GREY)
    assert "not a map's YAML file" in refusal(tmp_path / "map.pgm")
    assert "No such file" in refusal(tmp_path / "other.yaml")
