"""Writes generated offices as scene files: every view from a 0.5 m grid, and its ResNet-50 features."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch

from policy.durable import partial_in, sync_to_disk
from policy.errors import InputError
from policy.progress import progress
from sim_train.kernels import as_record
from sim_train.sim import cpu, motion, sensor
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.studies.target_driven import scene as layout
from sim_train.world import paths
from sim_train.world import scene as sc
from sim_train.world.generate import Offices
from sim_train.world.presets import Preset, PresetName, WorldSettings

WIDTH, HEIGHT = 400, 300
SPACING_M = 0.5
HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # as in THOR, rotation 0 faces +y and grows clockwise
RESNET_SIDE = 224
RESNET_MEAN, RESNET_SPREAD = np.array(((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), np.float32)
ROOM = Preset(side_m=(4.0, 4.8), rooms=(1, 1), path_m=(1, 100))

Place = tuple[int, int]


class Rooms(Offices):
    """Offices of one room, with about as many states as the scene on which the paper reports."""

    def __init__(self, settings: WorldSettings) -> None:
        super().__init__("office", settings)
        self._rules = as_record(ROOM, settings)


class ResNet:
    def __init__(self, weights: str) -> None:
        """`weights` is a Hugging Face name, or a folder that holds such a model."""
        import transformers  # takes seconds, and only this needs it

        transformers.logging.set_verbosity_error()  # the classifier's weights are left unused on purpose
        transformers.logging.disable_progress_bar()
        try:
            self._model = transformers.ResNetModel.from_pretrained(weights, use_safetensors=True).eval()
        except (OSError, ValueError) as error:
            raise InputError(f"no ResNet-50 weights at {weights}: {str(error).splitlines()[0]}") from error
        if (size := self._model.config.hidden_sizes[-1]) != layout.FEATURES:
            raise InputError(f"{weights} gives {size} features, and a ResNet-50 gives {layout.FEATURES}")
        self.weights = weights

    @torch.inference_mode()
    def features(self, picture: np.ndarray) -> np.ndarray:
        small = cv2.resize(picture, (RESNET_SIDE, RESNET_SIDE), interpolation=cv2.INTER_AREA)
        scaled = (small / np.float32(255) - RESNET_MEAN) / RESNET_SPREAD
        return self._model(torch.from_numpy(scaled)[None].permute(0, 3, 1, 2)).pooler_output.flatten().numpy()


def open_office(seed: int, preset: PresetName | None) -> Batch:
    """With no preset, one room."""
    settings = SimSettings(preset=preset or "office", width=WIDTH, height=HEIGHT)
    batch = Batch(settings, 1, iter((seed,)), generator=None if preset else Rooms(settings.world))
    batch.step()
    return batch


def grid_of(office: sc.Scenes) -> tuple[np.ndarray, np.ndarray]:
    """`location` and `graph` for the most places that the robot can join by straight drives along the grid."""
    stride = round(SPACING_M / sc.GRID_M)
    fits = np.pad(office.clearance_cm >= paths.FITS_CM, (0, stride))  # the border also catches negative indices

    def neighbours(place: Place) -> Iterator[Place | None]:
        for east, north in HEADINGS:
            way = [(place[0] + east * cells, place[1] + north * cells) for cells in range(stride + 1)]
            yield way[-1] if all(fits[cell] for cell in way) else None

    places: list[Place] = []
    unvisited = {(i, j) for i, j in np.argwhere(fits).tolist()}
    while unvisited:
        joined = [min(unvisited)]
        unvisited.remove(joined[0])
        for place in joined:
            fresh = [other for other in neighbours(place) if other and other in unvisited]
            unvisited.difference_update(fresh)
            joined += fresh
        places = max(places, sorted(joined), key=len)

    number = {state: at for at, state in enumerate(itertools.product(places, range(4)))}
    graph = np.full((len(number), layout.ACTIONS), layout.COLLISION)
    for (place, heading), at in number.items():
        around = list(neighbours(place))
        graph[at, layout.RIGHT], graph[at, layout.LEFT] = (number[place, (heading + turn) % 4] for turn in (1, -1))
        for action, other in ((layout.FORWARD, around[heading]), (layout.BACKWARD, around[heading - 2])):
            if other:
                graph[at, action] = number[other, heading]
    return np.array([sc.cell_centre(office, *place) for place, _ in number]), graph


def photograph(batch: Batch, x: float, y: float, rotation_deg: float) -> np.ndarray:
    robot = batch.state.robots[0]
    sensor.choose_noise(robot)
    motion.aim_camera(robot, batch.state.views.cameras[0], x, y, math.radians(90 - rotation_deg))
    batch.run(cpu.RENDER | cpu.SENSE)
    return batch.image[0, ..., :3].copy()


def write_scene(path: Path, batch: Batch, resnet: ResNet) -> int:
    """Returns the number of states. The file appears only when it is whole."""
    location, graph = grid_of(batch.scene(0))
    states = len(graph)
    rotation = 90 * (np.arange(states) % 4)
    partial = partial_in(path.parent)
    try:
        with h5py.File(partial, "w") as file, progress(f"drawing {path.name}", states) as work:
            file.attrs.update(format_version=layout.FORMAT_VERSION, weights=resnet.weights)
            file.update(location=location, rotation=rotation, graph=graph)
            file["shortest_path_distance"] = layout.distances_to(graph, np.arange(states))
            pictures = file.create_dataset("observation", (states, HEIGHT, WIDTH, 3), "u1")
            features = file.create_dataset("resnet_feature", (states, 1, layout.FEATURES), "f4")
            for at in work.counting(range(states)):
                pictures[at] = picture = photograph(batch, location[at, 0], location[at, 1], rotation[at])
                features[at, 0] = resnet.features(picture)
        sync_to_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return states
