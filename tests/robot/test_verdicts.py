"""The user's word on a claim, by button."""

import pytest

from drivers.kobuki.commands import Led
from policy.marks import Marks
from robot.modes import Request
from robot.settings import RecordingSettings
from robot.sync.ledger import Ledger
from tests.robot.test_behaviour import finder
from tests.robot.test_lockstep import Rig

B0, B1, B2 = 1, 2, 4


def claimed(folder, how, **settings):
    rig = Rig(folder, policy=finder(4), start=False, **settings)
    rig.request(how)
    rig.run(2)
    return rig


def press(rig, buttons):
    rig.show(0.1, buttons=buttons)
    rig.run(0.1)


def verdicts(rig):
    return [Ledger(rig.store.folder.parent).marks(path.stem).verdict for path in sorted(rig.store.folder.iterdir())]


def test_b1_confirms_and_b2_denies_and_neither_moves_the_robot(tmp_path):
    rig, ledger = claimed(tmp_path, Request.START), Ledger(tmp_path)
    ledger.set_marks(rig.store.latest.stem, Marks(withheld=True))
    for buttons, verdict, light in ((B1, "right", Led.GREEN), (B2, "wrong", Led.RED), (B1 | B2, "wrong", Led.RED)):
        press(rig, buttons)
        assert ledger.marks(rig.store.latest.stem) == Marks(verdict, withheld=True)
        assert (rig.status().verdict, rig.turtlebot.firmware.leds) == (verdict, (Led.OFF, light))
    assert rig.states(3) == ["found"] and not rig.driving
    press(rig, B0)
    assert rig.states(2) == ["searching", "found"] and verdicts(rig) == ["wrong", None]


def test_a_verdict_holds_a_collecting_robot_until_b0(tmp_path):
    rig = claimed(tmp_path, Request.COLLECT)
    press(rig, B1)
    assert rig.states(10) == ["found"] and not rig.driving and verdicts(rig) == ["right"]
    press(rig, B0)
    assert rig.states(25)[:2] == ["leaving", "searching"] and rig.status().collecting


def test_after_a_stop_b0_no_longer_goes_on_collecting(tmp_path):
    rig = claimed(tmp_path, Request.COLLECT)
    press(rig, B2)
    rig.request(Request.STOP)
    rig.run(1)
    press(rig, B0)
    assert rig.status().state == "searching" and not rig.status().collecting and verdicts(rig)[0] == "wrong"


@pytest.mark.parametrize(("wait_s", "buttons"), [(0, B0), (0, B1 | B2), (5, B1), (5, B2)])
def test_any_other_press_is_a_stop_and_no_verdict(tmp_path, wait_s, buttons):
    rig = claimed(tmp_path, Request.COLLECT)
    rig.run(wait_s)
    assert rig.driving == bool(wait_s)
    press(rig, buttons)
    press(rig, B1)
    assert rig.states(2) == ["ready"] and verdicts(rig) == [None]


def test_a_long_wait_for_a_verdict_is_not_taken_for_being_stuck(tmp_path):
    rig = claimed(tmp_path, Request.COLLECT, verdict_wait_s=30)
    assert rig.control.leaving.began_s == pytest.approx(rig.control.mode.since_s + 30)
    assert rig.states(28) == ["leaving"] and not rig.driving


def test_a_verdict_on_an_unrecorded_claim_does_not_fall_on_the_one_before(tmp_path):
    rig = claimed(tmp_path, Request.START)
    rig.store.settings = RecordingSettings(keep_free_mb=10**12)
    rig.request(Request.START)
    rig.run(2)
    press(rig, B1)
    assert verdicts(rig) == [None]
