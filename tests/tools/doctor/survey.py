"""How well doctor measures, over many offices: python -m tests.tools.doctor.survey"""

from collections import Counter
from contextlib import closing

import numpy as np

from policy.guard import GuardSettings
from tests.tools.doctor.rig import Rig, depths, office
from tools.doctor import floor, pattern

CAMERAS = {"true": lambda *pair: pair, "mirrored": lambda *pair: [picture[:, ::-1] for picture in pair]}

if __name__ == "__main__":
    generator, errors, verdicts, late_ms = np.random.default_rng(0), [], Counter(), []
    for seed in range(100):
        height_m, tilt_deg, dead_time_s = generator.uniform((0.25, -5, 0.02), (0.45, 8, 0.25))
        with closing(office(seed, height_m, tilt_deg, dead_time_s)) as site:
            if not (mount := floor.fit(depths(site), GuardSettings())):
                continue
            errors.append((1000 * (mount.height_m - height_m), mount.tilt_deg - tilt_deg))
            for name, alter in CAMERAS.items():
                found = {
                    each.check: each for each in pattern.drive(Rig(site, alter), mount.applied_to(GuardSettings()))
                }
                verdicts[name, found["mirroring"].result] += 1
                late_ms.append(int(found["dead time"].detail.split()[0]) - 1000 * dead_time_s)
    print(f"fitted {len(errors)} of 100; worst errors in mm and degrees: {np.abs(errors).max(0).round(2)}")
    print(f"mirroring: {dict(verdicts)}\ndead time reads {min(late_ms):.0f} to {max(late_ms):.0f} ms high")
