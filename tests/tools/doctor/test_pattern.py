import math

import pytest

from drivers.errors import DeviceError
from policy.guard import GuardSettings
from tests.robot.room import Room
from tests.tools.doctor.rig import Rig, office
from tools.doctor import pattern

TOLD = GuardSettings()


def driven(rig, settings=TOLD):
    findings = {finding.check: finding for finding in pattern.drive(rig, settings)}
    assert not any(rig.turtlebot.firmware.wheel_targets_mps) and not rig.turtlebot.body.touched
    assert all(finding.fix for finding in findings.values() if finding.result != "ok")
    return findings


def moved_m(rig):
    return math.dist(rig.turtlebot.body.pose[:2], rig.turtlebot.body.site.start[:2])


@pytest.mark.parametrize("tilt_deg", [0.0, 8.0])
def test_a_sound_robot_passes_and_goes_no_farther_than_it_was_allowed(tilt_deg):
    rig = Rig(office(0, tilt_deg=tilt_deg))
    results = {check: finding.result for check, finding in driven(rig, GuardSettings(0.297, tilt_deg)).items()}
    assert results == dict.fromkeys(("turning", "dead time", "mirroring", "forward"), "ok")
    assert 0.1 < moved_m(rig) < 0.17


@pytest.mark.parametrize(
    ("stream", "alter"),
    [("colour", lambda rgb, depth: (rgb[:, ::-1], depth)), ("depth", lambda rgb, depth: (rgb, depth[:, ::-1]))],
)
def test_a_mirrored_stream_is_named_and_the_robot_stays_on_its_spot(stream, alter):
    rig = Rig(office(0), alter)
    finding = driven(rig)["mirroring"]
    assert finding.result == "failed" and stream in finding.detail
    assert moved_m(rig) < 0.01


def test_a_picture_that_never_changes_does_not_pass():
    site = office(0)
    pair = site.photograph(site.start, 0.0)
    assert driven(Rig(site, lambda *_: pair))["mirroring"].result == "warning"


@pytest.mark.parametrize(("dead_time_s", "result"), [(0.04, "ok"), (0.2, "ok"), (0.45, "failed")])
def test_dead_time_is_measured(dead_time_s, result):
    finding = driven(Rig(Room(dead_time_s=dead_time_s)))["dead time"]
    assert finding.result == result
    assert 0 <= int(finding.detail.split()[0]) - 1000 * dead_time_s <= 60


@pytest.mark.parametrize(
    ("trait", "gain", "check", "result", "word"),
    [
        ("turn_gain", 0.5, "turning", "warning", "lighten"),
        ("turn_gain", 0.0, "turning", "failed", "freely"),
        ("turn_gain", -1.0, "turning", "failed", "swapped"),
        ("speed_gain", -1.0, "forward", "failed", "wrong way"),
    ],
)
def test_weak_or_miswired_motors_are_named(trait, gain, check, result, word):
    setattr((room := Room()).base, trait, gain)
    finding = driven(Rig(room))[check]
    assert finding.result == result and word in finding.fix


def test_a_camera_that_faces_the_rear_is_named():
    room = Room(edge_m=1.5)
    ahead = room.photograph
    room.photograph = lambda pose, turn_radps: ahead((-pose[0], *pose[1:]), turn_radps)
    assert "facing the bumper" in driven(Rig(room))["forward"].fix


def test_the_guard_keeps_it_from_a_wall():
    rig = Rig(Room(edge_m=0.25))
    assert driven(rig)["forward"].result == "warning" and moved_m(rig) < 0.01


@pytest.mark.parametrize("override", [{"bumper": 2}, {"buttons": 4}, {"wheel_drop": 1}, {"charger": 6}])
def test_a_bump_a_button_a_lift_or_the_charger_ends_the_drive(override):
    def meddle(command):
        rig.turtlebot.overrides = override if any(rig.turtlebot.firmware.wheel_targets_mps) else {}
        return exchange(command)

    rig = Rig(Room())
    exchange, rig.exchange = rig.exchange, meddle
    with pytest.raises(DeviceError, match="given up"):
        driven(rig)
    assert abs(rig.turtlebot.body.pose[2]) < 0.05
