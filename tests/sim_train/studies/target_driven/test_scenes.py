from contextlib import closing

import h5py
import numpy as np
import pytest

from policy.errors import InputError
from sim_train.sim import cpu
from sim_train.studies.target_driven import offices
from sim_train.studies.target_driven.scene import SHAPES, distances_to, read_scene
from sim_train.studies.target_driven.settings import NetworkSettings, StudySettings
from sim_train.studies.target_driven.task import make_tasks
from tests.sim_train.studies.target_driven.scenes import corridor, write_dump
from tools.cli.target_driven import RESNET


def test_a_published_dump_gives_its_first_features_and_the_papers_targets(tmp_path):
    made = corridor(45)
    scene = read_scene(write_dump(tmp_path / "bathroom_02.h5", made))
    (task,) = make_tasks([scene], StudySettings(network=NetworkSettings(components=0)))
    assert np.array_equal(task.features, made.features)
    assert np.array_equal(task.graph, made.graph)
    assert task.targets.tolist() == [26, 37, 43, 53, 69]


@pytest.mark.parametrize("key", SHAPES)
def test_a_missing_short_or_wordy_key_is_named(tmp_path, key):
    with h5py.File(write_dump(tmp_path / "good.h5", corridor())) as file:
        short = file[key][1:]
    for value, complaint in ((None, "is missing"), (short, r"has shape \(11,.*should have \(12"), ("a", "is not an")):
        with pytest.raises(InputError, match=f"bad.h5: .*`{key}` {complaint}"):
            read_scene(write_dump(tmp_path / "bad.h5", corridor(), **{key: value}))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("graph", np.full((12, 4), 12)),
        ("graph", np.full((12, 4), 0.5)),
        ("graph", np.zeros((12, 6))),
        ("resnet_feature", np.full((12, 1, 2048), np.nan)),
        ("resnet_feature", np.zeros((12, 0, 2048))),
        ("resnet_feature", np.zeros((12, 2048))),
    ],
)
def test_impossible_contents_are_named(tmp_path, key, value):
    with pytest.raises(InputError, match=f"`{key}`"):
        read_scene(write_dump(tmp_path / "bad.h5", corridor(), **{key: value}))


def test_a_cut_file_is_refused(tmp_path):
    path = write_dump(tmp_path / "cut.h5", corridor())
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole HDF5 file"):
        read_scene(path)


@pytest.mark.parametrize(
    ("scenes", "targets", "complaint"),
    [
        ([corridor(), corridor()], {}, "two scene files are called corridor"),
        ([corridor(), corridor(name="ours")._replace(weights=RESNET)], {}, "different ResNet weights"),
        ([corridor()], {"hall": (0, 1)}, "names hall"),
        ([corridor()], {"corridor": (0, 12)}, "from 0 to 11"),
        ([corridor()], {"corridor": (1, 1)}, "must differ"),
        ([corridor()._replace(graph=np.full((12, 4), -1))], {"corridor": (3, 4)}, "no way to target 3"),
    ],
)
def test_scenes_and_targets_that_make_no_study_are_refused(scenes, targets, complaint):
    with pytest.raises(InputError, match=complaint):
        make_tasks(scenes, StudySettings(targets=targets))


def test_distances_run_from_row_to_column():
    one_way = np.array([[1, -1, -1, -1], [2, -1, -1, -1], [-1, -1, -1, -1]])
    assert distances_to(one_way, np.arange(3)).tolist() == [[0, 1, 2], [-1, 0, 1], [-1, -1, 0]]


@pytest.mark.parametrize("preset", [None, "office"])
def test_an_offices_grid_is_joined_clear_of_furniture_and_in_thors_action_order(preset):
    with closing(offices.open_office(3, preset)) as batch:
        location, graph = offices.grid_of(batch.scene(0))
        movers = batch.state.views.movers[0]
        halfway = [(location[at] + location[to]) / 2 for at, to in enumerate(graph[:, 0]) if to >= 0]
        assert min(cpu.nearest_box(batch.scene(0), movers, place[None], 0.4)[0] for place in halfway) > -0.01
    states = np.arange(len(graph))
    angle = np.radians(90 * (states % 4))
    ahead = 0.5 * np.column_stack((np.sin(angle), np.cos(angle)))
    for action, move, turn in ((0, 1, 0), (1, 0, 1), (2, 0, -1), (3, -1, 0)):
        free = graph[:, action] >= 0
        assert free.all() == bool(turn)
        assert np.allclose(location[graph[free, action]], (location + move * ahead)[free], atol=1e-5)
        assert np.array_equal(graph[free, action] % 4, (states[free] + turn) % 4)
    assert (distances_to(graph, states[:1]) >= 0).all()


def test_a_written_scene_reads_back_with_pretrained_features(tmp_path):
    resnet = offices.ResNet(RESNET)
    with closing(offices.open_office(3, None)) as batch:
        clearance_cm = batch.scene(0).clearance_cm
        i, j = np.unravel_index(clearance_cm.argmax(), clearance_cm.shape)
        clearance_cm[:] = 0
        clearance_cm[i, j] = 50  # one place, as each picture costs a tenth of a second
        assert offices.write_scene(tmp_path / "room.h5", batch, resnet) == 4
        with h5py.File(tmp_path / "room.h5") as file:
            assert file["observation"].shape == (4, 300, 400, 3)
            assert file["shortest_path_distance"][0].tolist() == [0, 1, 2, 1]
            again = offices.photograph(batch, *file["location"][1], file["rotation"][1] + 3)
    scene = read_scene(tmp_path / "room.h5")
    assert scene.weights == RESNET
    assert np.linalg.norm(scene.features - resnet.features(again), axis=1).argmin() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["room.h5"]


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match="no ResNet-50 weights"):
        offices.ResNet(str(tmp_path))
