"""The task: walk from a random state to the very state, heading included, whose view is given as the target."""

from typing import NamedTuple

import numpy as np

from policy.errors import InputError
from sim_train.studies.target_driven.scene import COLLISION, Scene, distances_to
from sim_train.studies.target_driven.settings import StudySettings

TARGETS = 5
PUBLISHED_TARGETS = {
    "bathroom_02": (26, 37, 43, 53, 69),
    "bedroom_04": (134, 264, 320, 384, 387),
    "kitchen_02": (90, 136, 157, 207, 329),
    "living_room_08": (92, 135, 193, 228, 254),
}


class Task(NamedTuple):
    name: str
    features: np.ndarray  # (states, size), as the network takes them
    graph: np.ndarray
    targets: np.ndarray
    distance: np.ndarray  # [state, target]

    def without(self, target: int) -> "Task":
        return self._replace(targets=np.delete(self.targets, target), distance=np.delete(self.distance, target, 1))


def make_tasks(scenes: list[Scene], settings: StudySettings) -> list[Task]:
    names = [scene.name for scene in scenes]
    if len(set(names)) < len(names):
        raise InputError(f"two scene files are called {max(names, key=names.count)}")
    if unknown := settings.targets.keys() - names:
        raise InputError(f"[targets] names {min(unknown)}, and the scenes are {', '.join(names)}")
    if len({scene.weights for scene in scenes}) > 1:
        kinds = ", ".join(f"{scene.name}: {scene.weights}" for scene in scenes)
        raise InputError(f"features from different ResNet weights cannot share a network ({kinds})")
    tasks = []
    for scene, features in zip(scenes, _inputs(scenes, settings.network.components), strict=True):
        named = settings.targets.get(scene.name) or PUBLISHED_TARGETS.get(scene.name) or _telling_views(scene)
        if len(set(named)) < len(named) or not all(0 <= target < len(features) for target in named):
            raise InputError(f"{scene.name}: targets {list(named)} must differ, and run from 0 to {len(features) - 1}")
        targets = np.array(named)
        distance = distances_to(scene.graph, targets)
        if len(cut_off := targets[distance.max(0) < 1]):
            raise InputError(f"{scene.name}: `graph` has no way to target {cut_off[0]}; name others under [targets]")
        tasks.append(Task(scene.name, features, scene.graph, targets, distance))
    return tasks


def _telling_views(scene: Scene) -> list[int]:
    """Drawn from the half of the views that are least like any other, since a bare wall does not say where it is."""
    squares = (scene.features**2).sum(1)
    apart = squares[:, None] + squares - 2 * scene.features @ scene.features.T
    np.fill_diagonal(apart, np.inf)
    telling = np.sort(np.argsort(apart.min(1))[-max(len(apart) // 2, TARGETS) :])
    return sorted(np.random.default_rng(0).permutation(telling)[:TARGETS].tolist())


def _inputs(scenes: list[Scene], components: int) -> list[np.ndarray]:
    """The features are frozen, so their principal components can be taken once, and spare most of the first layer."""
    if not components:
        return [scene.features for scene in scenes]
    features = np.concatenate([scene.features for scene in scenes])
    left, spread, _ = np.linalg.svd(features - features.mean(0), full_matrices=False)
    # Half whitened: views of one room differ mostly in the weak components.
    inputs = (left * np.sqrt(spread))[:, :components]
    # A component's sign is up to the linear algebra library, and a resumed run must get the same inputs.
    inputs *= np.sign(inputs[np.abs(inputs).argmax(0), np.arange(inputs.shape[1])])
    inputs /= inputs.std() or 1
    return np.split(inputs, np.cumsum([len(scene.features) for scene in scenes])[:-1])


class Walkers:
    """A batch of episodes in one scene, `each` for every target. A collision leaves the walker where it is."""

    def __init__(self, task: Task, each: int, history: int, generator: np.random.Generator) -> None:
        self._task, self._generator = task, generator
        self.goal = np.repeat(np.arange(len(task.targets)), each)  # which of the targets
        self.target = task.targets[self.goal]
        self.seen = np.zeros((len(self.goal), history), np.int64)  # the last states, the present one last
        self.steps, self.shortest = np.zeros((2, len(self.goal)), np.int64)
        self._starts = [np.flatnonzero(distance > 0) for distance in task.distance.T]
        self.restart(np.arange(len(self.goal)))

    def restart(self, walkers: np.ndarray) -> None:
        for walker in walkers.tolist():
            starts = self._starts[self.goal[walker]]
            self.seen[walker] = start = starts[self._generator.integers(len(starts))]
            self.steps[walker], self.shortest[walker] = 0, self._task.distance[start, self.goal[walker]]

    def step(self, actions: np.ndarray, walkers: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Which of `walkers` arrived, and which collided."""
        here = self.seen[walkers, -1]
        there = self._task.graph[here, actions]
        collided = there == COLLISION
        there = np.where(collided, here, there)
        self.seen[walkers] = np.column_stack((self.seen[walkers, 1:], there))
        self.steps[walkers] += 1
        return there == self.target[walkers], collided
