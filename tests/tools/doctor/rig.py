"""An emulated robot in a generated office, with the faults that doctor is to find, on a clock of its own."""

import numpy as np

from drivers.kobuki.feedback import FRAME_S, Parser
from policy.observation import shrink
from robot import reflexes
from robot.control import Frame
from sim_train.sim.settings import BaseSettings, CameraSettings, SimSettings
from sim_train.sim.site import Site
from tools.emulator.turtlebot import TurtleBot


def office(seed, height_m=0.297, tilt_deg=0.0, dead_time_s=0.1, turn_gain=0.95):
    """Its robot stands as doctor asks: with the way clear for 2 m if it can, and facing more than a bare wall."""
    camera = CameraSettings((height_m,) * 2, (tilt_deg,) * 2, (61.7,) * 2)
    base = BaseSettings((dead_time_s,) * 2, turn_gain=(turn_gain,) * 2)
    site = Site(seed, SimSettings(camera=camera, base=base))

    def merit(pose):
        horizon_mm = site.photograph(pose, 0.0)[1][60:110]
        return min(np.percentile(horizon_mm[:, 120:200], 20), 2000), np.std(
            1 / np.append(horizon_mm[horizon_mm > 0], 2000)
        )

    site.start = max([(*site.start[:2], yaw) for yaw in np.arange(0, 6.2, 0.52)], key=merit)
    return site


def depths(site):
    return [shrink(*site.photograph(site.start, 0.0))[1] for _ in range(9)]


class Rig:
    """`alter` changes each pair of pictures."""

    def __init__(self, site, alter=lambda rgb, depth_mm: (rgb, depth_mm)):
        self.turtlebot, self._alter = TurtleBot(site), alter
        self._state, self._parser, self._wire, self.now_s = reflexes.State(), Parser(), b"", 0.0

    def exchange(self, command):
        self.now_s += FRAME_S
        frames = self._parser.feed(self.turtlebot.tick(self._wire, self.now_s))
        self._wire, report = reflexes.step(self._state, frames, command, self.now_s)
        draw = self.turtlebot.expose()
        return report, Frame(self.now_s, lambda: shrink(*map(np.ascontiguousarray, self._alter(*draw()))))
