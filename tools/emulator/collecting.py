"""An emulated robot collects episodes in one office after another, and its owner judges each claim by button."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from policy.episode import Outcome
from policy.folder_lock import locked_folder
from policy.runtime import load_policy
from robot.modes import MOVING, Mode, Request
from robot.settings import RobotSettings
from robot.status import Status
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tools.emulator.demo import POLL_S, carry
from tools.emulator.lockstep import Lockstep
from tools.emulator.turtlebot import TurtleBot

GO_BUTTON, RIGHT_BUTTON, WRONG_BUTTON = 1, 2, 4


def collect(
    seeds: range, seconds_each: float, world: SimSettings, state_dir: Path, watch: Callable[[Status], None]
) -> None:
    """`seconds_each` is all the simulated time spent in an office, standing and leaving included."""
    settings, rig = RobotSettings(), None
    with locked_folder(state_dir):
        for seed in seeds:
            with closing(Site(seed, world)) as site:
                rig = rig or Lockstep(TurtleBot(site), load_policy(), settings, state_dir)
                carry(rig, site, settings)
                for _ in range(round(seconds_each / POLL_S)):
                    _attend(rig, site)
                rig.turtlebot.overrides = {}
                rig.request(Request.STOP)
            watch(rig.status())


def _attend(rig: Lockstep, site: Site) -> None:
    status, pressed, buttons = rig.status(), rig.turtlebot.overrides.get("buttons"), 0
    if pressed:
        pass  # the finger comes off
    elif status.verdict and status.state not in MOVING:
        buttons = GO_BUTTON  # a verdict holds the robot
    elif (status.state, status.reason, status.verdict) == (Mode.LEAVING, Outcome.FOUND.value, None):
        buttons = RIGHT_BUTTON if site.claim_is_right(rig.turtlebot.body.pose) else WRONG_BUTTON
    elif status.state not in MOVING:
        rig.request(Request.COLLECT)
    rig.turtlebot.overrides = {"buttons": buttons}
    rig.run(POLL_S)
