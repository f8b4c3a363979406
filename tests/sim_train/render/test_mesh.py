import numpy as np
import pytest

from sim_train.render.mesh import build_mesh
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.presets import WorldSettings


@pytest.fixture(scope="module")
def office():
    batch = Batch(SimSettings(preset="people", world=WorldSettings(step_share=1)), 1)
    batch.step()
    batch.close()
    return batch.scene(0), build_mesh(batch.scene(0), batch.state.views.movers[0], batch.state.views.textures)


def centres_and_areas(part):
    """Each triangle's middle, and its area as a vector that points out of its front."""
    corners = part.vertices[part.triangles].astype(float)
    return corners.mean(1), np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def volume_m3(parts):
    """Positive only if the faces point outwards. Faces left out on the floor add nothing."""
    return sum(centres[:, 2] @ areas[:, 2] for centres, areas in map(centres_and_areas, parts))


def test_the_target_is_a_pyramid_of_four_materials_facing_out(office):
    scene, mesh = office
    box = scene.boxes[scene.info[0]["boxes"] - 1]
    faces = [part for part in mesh.parts if scene.materials[part.material]["surface"] == sc.TARGET]
    assert volume_m3(faces) == pytest.approx(4 * box["half_x"] ** 2 * box["top"] / 3, rel=1e-3)
    outwards = [np.sign(np.round(sc.to_local(box, *centres_and_areas(face)[1][0, :2]), 4)).tolist() for face in faces]
    assert outwards == [[1, 0], [0, 1], [-1, 0], [0, -1]]


def test_the_floor_faces_up_and_sinks_at_the_pit(office):
    scene, mesh = office
    (pit,) = [box for box in scene.boxes[: scene.info[0]["boxes"]] if box["shape"] == sc.PIT]
    floor, ceiling = mesh.parts[palette.FLOOR], mesh.parts[palette.CEILING]
    assert volume_m3([floor]) == pytest.approx(4 * pit["half_x"] * pit["half_y"] * pit["bottom"], rel=1e-3)
    assert centres_and_areas(floor)[1][:, 2].sum() == pytest.approx(-centres_and_areas(ceiling)[1][:, 2].sum())
    assert centres_and_areas(floor)[1][:, 2].min() >= 0


def test_people_are_solid_parts_about_their_own_origin(office):
    scene, mesh = office
    assert len(mesh.movers) == scene.info[0]["people"] * sc.PERSON_BOXES > 0
    for part in mesh.movers:
        assert volume_m3([part]) == pytest.approx(np.ptp(part.vertices, axis=0).prod(), rel=1e-3)
        assert abs(part.vertices[:, :2].mean(0)).max() < 1e-6


def test_a_texture_keeps_its_scale_on_every_face(office):
    scene, mesh = office
    for part in mesh.parts:
        material = scene.materials[part.material]
        if material["surface"] not in (sc.TARGET, sc.DECOY):
            sides_m, sides = (np.linalg.norm(np.diff(at[part.triangles], axis=1), axis=2) for at in part[1:3])
            assert sides * material["repeat_m"] == pytest.approx(sides_m, abs=1e-4)
