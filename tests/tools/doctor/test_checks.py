import numpy as np
import pytest

from drivers.kobuki.feedback import Feedback
from policy.runtime import policy_path
from robot.control import Frame
from robot.policies import Policies
from robot.settings import RecordingSettings
from tools.doctor import computer, hardware

SOUND = Feedback(battery_dv=160, firmware=(1, 2, 0))


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("change", "results"),
    [
        ({}, ["ok", "ok"]),
        ({"firmware": (1, 0, 0), "charger": 6}, ["warning", "warning"]),
        ({"firmware": (2, 0, 0), "battery_dv": 139}, ["failed", "failed"]),
        ({"firmware": None}, ["failed", "ok"]),
    ],
)
def test_firmware_and_battery_are_judged(change, results):
    findings = list(hardware.base(SOUND._replace(**change)))
    assert [finding.result for finding in findings] == results
    assert all(finding.fix for finding in findings if finding.result != "ok")


def test_a_kobuki_on_usb_without_its_port_is_told_from_one_that_is_unplugged(tmp_path):
    def fix():
        return hardware.port(str(tmp_path / "kobuki"), "there is no serial port; plug it in", tmp_path).fix

    assert fix() == "plug it in"
    device = put(tmp_path / "bus/usb/devices/1-2/serial", "kobuki_A601D86G\n").parent
    assert "ftdi_sio" in fix()
    (device / "1-2:1.0/ttyUSB3").mkdir(parents=True)
    assert "--port /dev/ttyUSB3" in fix()


@pytest.mark.parametrize(("latency_ms", "result"), [(1, "ok"), (16, "warning")])
def test_the_latency_timer_is_read(tmp_path, latency_ms, result):
    (tmp_path / "kobuki").symlink_to(put(tmp_path / "ttyUSB0"))
    put(tmp_path / "bus/usb-serial/devices/ttyUSB0/latency_timer", f"{latency_ms}\n")
    assert hardware.port(str(tmp_path / "kobuki"), "", tmp_path).result == result


def test_the_services_permissions_are_checked_and_not_the_callers(tmp_path):
    (port := put(tmp_path / "ttyUSB0")).chmod(0o600)
    assert hardware.permissions(str(port), False, tmp_path).result == "ok"
    assert hardware.permissions(str(port), True, tmp_path).result == "failed"


@pytest.mark.parametrize(("grey", "depth_mm", "word"), [(100, 900, "100%"), (100, 0, "blank"), (2, 900, "black")])
def test_a_covered_camera_is_named(grey, depth_mm, word):
    pair = np.full((60, 80, 3), grey, np.uint8), np.full((60, 80), depth_mm, np.uint16)
    assert word in hardware.camera([Frame(0.0, lambda: pair)] * 2, "").detail
    assert "stopped" in hardware.camera([Frame(0.0, lambda: pair)], "").detail


def test_a_slow_computer_a_full_disk_and_a_broken_policy_fail(tmp_path):
    assert [computer.inference([time_s] * 9).result for time_s in (0.02, 0.2)] == ["ok", "failed"]
    disks = (computer.disk(tmp_path / "new", RecordingSettings(keep_free_mb=mb), True) for mb in (0, 10**12))
    assert [finding.result for finding in disks] == ["ok", "failed"]
    findings = computer.policy(str(put(tmp_path / "cut.tflite", "not a policy")), tmp_path)
    assert [finding.result for finding in findings] == ["failed", "skipped"]


def test_the_policy_that_is_checked_is_the_installed_one(tmp_path):
    Policies(tmp_path).offer(policy_path("colour"))
    assert next(computer.policy(None, tmp_path)).detail.startswith("colour")
