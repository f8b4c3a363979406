"""The simulator's settings for the place where the robots drive, fitted to their recordings."""

from collections import defaultdict
from pathlib import Path

import msgspec

from sim_train.adapt.archive import Recording
from sim_train.adapt.base_fit import BaseFit, Response, centred_on
from sim_train.adapt.camera_fit import CameraFit
from sim_train.adapt.looks import Looks
from sim_train.adapt.sights import Sight
from sim_train.sim.settings import SimSettings
from sim_train.world.decor.file import write_decor

EVERY = 2  # steps between the frames that are looked at
GLOSSY_HOLES = 0.05  # a floor that may lose more of its depth than this is glossy


class SiteFit:
    def __init__(self) -> None:
        self._bases: defaultdict[str, BaseFit] = defaultdict(BaseFit)
        self._camera, self._looks = CameraFit(), Looks()

    def add(self, recording: Recording) -> None:
        steps, mount = recording.episode.steps, recording.episode.beginning.guard
        self._bases[recording.robot].add(steps)
        sights = [Sight(step, mount) for step in steps[::EVERY]]
        self._camera.add(sights, mount)
        for sight in sights:
            self._looks.add(sight)

    def responses(self) -> dict[str, Response]:
        """Of each robot that has moved enough."""
        return {robot: response for robot, fit in self._bases.items() if (response := fit.response())}

    def settings(self, usual: SimSettings, decor_path: Path) -> SimSettings:
        """Writes the decor. What the recordings show too little of stays as in `usual`."""
        camera, world, decor = self._camera.centred(usual.camera), usual.world, self._looks.decor()
        world = msgspec.structs.replace(world, robot_height_m=self._camera.robot_height_m(world.robot_height_m))
        if camera.glossy_holes != usual.camera.glossy_holes:
            world = msgspec.structs.replace(world, glossy_share=0.8 if camera.glossy_holes[1] > GLOSSY_HOLES else 0.2)
        if decor:
            write_decor(decor_path, decor)
        base, path = centred_on(list(self.responses().values()), usual.base), str(decor_path.absolute())
        return msgspec.structs.replace(
            usual, base=base, camera=camera, world=world, decor=path if decor else usual.decor
        )
