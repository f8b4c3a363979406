"""Draws offices with MuJoCo's OpenGL renderer, under its own lighting. No policy is trained on it."""

import math
import os
import sys
import weakref

import cv2
import numpy as np

from policy.errors import InputError
from policy.extras import install_command
from sim_train.kernels import Record
from sim_train.render.interface import Views
from sim_train.render.mesh import Mesh, build_mesh
from sim_train.world import scene as sc
from sim_train.world.palette import CEILING

NO_GL = "MuJoCo cannot start OpenGL ({}); install libegl1, libgl1 and libgl1-mesa-dri, or set MUJOCO_GL=osmesa"

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # needs no display
try:
    import mujoco
except ModuleNotFoundError as error:
    raise InputError(f"this renderer needs mujoco; run: {install_command('mujoco')}") from error
except Exception as error:  # PyOpenGL fails in many ways when a library is missing
    raise InputError(NO_GL.format(error)) from error

SAMPLES = 2  # a pixel's side, in drawn pixels
NEAR_M, FAR_M = 0.02, 100.0
SHADOW_PIXELS = 256
SHADOW_REACH_M = 5.0  # to each side of the middle of the shadow map, which lies ahead of the camera
LIGHT_AWAY_M = 20.0


def compile_model(mesh: Mesh, info: Record, size: tuple[int, int]) -> mujoco.MjModel:
    """A geom for each part, then for each mover, lit by one sun and MuJoCo's headlight."""
    spec = mujoco.MjSpec()
    spec.memory, spec.compiler.usethread = 1 << 16, False
    spec.stat.extent = 1  # MuJoCo's unit for the next three lengths
    spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = NEAR_M, FAR_M, SHADOW_REACH_M
    spec.visual.global_.offwidth, spec.visual.global_.offheight = size
    quality, headlight = spec.visual.quality, spec.visual.headlight
    quality.shadowsize, quality.offsamples = SHADOW_PIXELS, 0
    quality.numslices, quality.numstacks, quality.numquads = 4, 2, 1  # of built-in shapes, which are not used
    colour = info["light_colour"]
    headlight.ambient, headlight.diffuse, headlight.specular = 0.4 * colour, 0.3 * colour, (0, 0, 0)
    sun = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.worldbody.add_light(type=sun, dir=-info["to_light"], diffuse=0.5 * colour, specular=0.3 * colour)
    for number, finish in mesh.finishes.items():
        height, width, _ = finish.pixels.shape
        texture = spec.add_texture(name=str(number), type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height)
        texture.data = finish.pixels.tobytes()
        material = spec.add_material(name=str(number), rgba=(1, 1, 1, finish.opacity), emission=0.5 * finish.glows)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = str(number)
    for number, part in enumerate(mesh.parts + mesh.movers):
        shape = spec.add_mesh(name=str(number), inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
        shape.uservert, shape.usertexcoord = part.vertices.ravel().tolist(), part.uv.ravel().tolist()
        shape.userface = part.triangles.ravel().tolist()
        geom = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, contype=0, conaffinity=0)
        geom.meshname, geom.material = str(number), str(part.material)
    return spec.compile()


class Office:
    """One slot's office, loaded into OpenGL."""

    def __init__(self, scene: sc.Scenes, movers: np.ndarray, textures: np.ndarray, size: tuple[int, int]) -> None:
        mesh, info = build_mesh(scene, movers, textures), scene.info[0]
        model = compile_model(mesh, info, size)
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        self.seed, self._to_light = int(info["seed"]), info["to_light"].copy()
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self.context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR

        def whole_scene() -> mujoco.MjvScene:
            view = mujoco.MjvScene(model, model.ngeom)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, mujoco.MjvCamera(), everything, view)
            return view

        self.scene = whole_scene()
        geoms = self.scene.geoms
        ceiling = [part.material for part in mesh.parts].index(CEILING)
        geoms[ceiling].category = mujoco.mjtCatBit.mjCAT_DECOR  # casts no shadow, so that the sun gets in
        # MuJoCo gives each mesh axes of its own, on top of which a mover is then placed.
        self._movers = [(geom, geom.pos.copy(), geom.mat.copy()) for geom in geoms[len(mesh.parts) :]]
        # What is translucent leaves no depth, so the glass is drawn again, opaque and alone.
        self.glass = None
        if any(geom.transparent or geom.rgba[3] < 1 for geom in geoms):
            self.glass = whole_scene()
            self.glass.flags[:] = 0
            for geom in self.glass.geoms:
                if geom.rgba[3] == 1:
                    geom.type = mujoco.mjtGeom.mjGEOM_NONE
                geom.rgba[3], geom.transparent = 1, 0

    def pose(self, camera: Record, movers: np.ndarray, aspect: float) -> None:
        x, y, z, yaw, tilt_rad, half_width = camera.item()
        cos, sin, level, down = math.cos(yaw), math.sin(yaw), math.cos(tilt_rad), math.sin(tilt_rad)
        for scene in filter(None, (self.scene, self.glass)):
            for eye in scene.camera:
                eye.pos, eye.forward = (x, y, z), (cos * level, sin * level, -down)
                eye.up = cos * down, sin * down, level
                eye.frustum_top = NEAR_M * half_width / aspect
                eye.frustum_bottom = -eye.frustum_top
        middle = np.array((x + 0.7 * SHADOW_REACH_M * cos, y + 0.7 * SHADOW_REACH_M * sin, 0))
        self.scene.lights[1].pos = middle + LIGHT_AWAY_M * self._to_light  # the first is the headlight
        self.scene.lights[0].dir = self.scene.camera[0].forward
        for (geom, centre, axes), box in zip(self._movers, movers, strict=False):
            turn = np.array(((box["cos"], -box["sin"], 0), (box["sin"], box["cos"], 0), (0, 0, 1)))
            geom.pos, geom.mat = turn @ centre + (box["x"], box["y"], 0), turn @ axes


def free_all(gl: "mujoco.GLContext", offices: dict[int, Office]) -> None:
    gl.make_current()
    while offices:
        offices.popitem()[1].context.free()
    gl.free()


class MujocoRenderer:
    """A `Renderer`. Each slot's office stays loaded until the slot holds another."""

    def __init__(self, width: int, height: int) -> None:
        self._size = SAMPLES * width, SAMPLES * height
        try:
            self._gl = mujoco.GLContext(*self._size)
        except Exception as error:
            raise InputError(NO_GL.format(error)) from error
        self._offices: dict[int, Office] = {}
        # Left to the collector, the offices would be freed in whichever OpenGL context is current, and break that one.
        self._free = weakref.finalize(self, free_all, self._gl, self._offices)
        self._free.atexit = False  # MuJoCo has shut OpenGL down by then
        self._viewport = mujoco.MjrRect(0, 0, *self._size)
        self._rgb = np.empty((*self._size[::-1], 3), np.uint8)
        self._depth, self._glass_depth = np.empty((2, *self._size[::-1]), np.float32)

    def draw(self, views: Views, envs: np.ndarray, rgb: np.ndarray, inverse_depth: np.ndarray) -> None:
        self._gl.make_current()
        for env in envs:
            office = self._office(views, env)
            office.pose(views.cameras[env], views.movers[env], self._size[0] / self._size[1])
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, office.context)
            self._render(office.scene, office.context, self._rgb, self._depth)
            if office.glass:
                self._render(office.glass, office.context, None, self._glass_depth)
                np.maximum(self._depth, self._glass_depth, out=self._depth)
            # As the robot shrinks a picture: the mean colour, and the nearest depth. OpenGL's bottom row comes first.
            rgb[env] = cv2.resize(self._rgb, rgb.shape[2:0:-1], interpolation=cv2.INTER_AREA)[::-1]
            nearest = cv2.dilate(self._depth, np.ones((SAMPLES, SAMPLES)), anchor=(0, 0))[-SAMPLES::-SAMPLES, ::SAMPLES]
            inverse_depth[env] = nearest * (1 / NEAR_M - 1 / FAR_M) + (nearest > 0) / FAR_M

    def close(self) -> None:
        self._free()

    def _office(self, views: Views, env: int) -> Office:
        slot = int(views.slots[env])
        if slot in self._offices and self._offices[slot].seed != views.scenes.info[slot]["seed"]:
            self._offices.pop(slot).context.free()
        if slot not in self._offices:
            self._offices[slot] = Office(sc.scene_at(views.scenes, slot), views.movers[env], views.textures, self._size)
        return self._offices[slot]

    def _render(
        self, scene: mujoco.MjvScene, context: mujoco.MjrContext, rgb: np.ndarray | None, depth: np.ndarray
    ) -> None:
        mujoco.mjr_render(self._viewport, scene, context)
        mujoco.mjr_readPixels(rgb, depth, self._viewport, context)
