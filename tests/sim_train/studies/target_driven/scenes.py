import h5py
import numpy as np

from sim_train.studies.target_driven.scene import Scene


def corridor(places=3, seed=0, name="corridor"):
    """Places in a row along +y. State 4 * place + heading; heading 0 faces up the row."""
    graph = np.full((4 * places, 4), -1)
    for state in range(len(graph)):
        place, heading = divmod(state, 4)
        graph[state, 1:3] = 4 * place + (heading + 1) % 4, 4 * place + (heading - 1) % 4
        for action, way in ((0, 1 - heading), (3, heading - 1)):
            if heading % 2 == 0 and 0 <= place + way < places:
                graph[state, action] = state + 4 * way
    return Scene(name, np.random.default_rng(seed).random((len(graph), 2048), np.float32), graph, "Keras")


def write_dump(path, scene, **changes):
    """As the published dumps are: ten features a state, no attributes, and here floats throughout."""
    states = len(scene.graph)
    keys = {
        "observation": np.zeros((states, 3, 4, 3), np.uint8),
        "resnet_feature": scene.features[:, None] + np.arange(10.0)[:, None],
        "location": np.zeros((states, 2)),
        "rotation": 90.0 * (np.arange(states) % 4),
        "graph": scene.graph.astype(float),
        "shortest_path_distance": np.ones((states, states)),
        "something_else": 1,
    }
    with h5py.File(path, "w") as file:
        file.update({key: value for key, value in (keys | changes).items() if value is not None})
    return path
