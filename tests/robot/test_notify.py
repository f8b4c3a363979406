import math
import socket
import time

import pytest

from robot import notify


def until(condition):
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def test_systemd_hears_each_message_and_its_absence_harms_nothing(tmp_path, monkeypatch):
    pytest.importorskip("systemd.daemon")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@turtleseek-test-{tmp_path.parent.name}")
    monkeypatch.setattr(notify, "_pinged_s", -math.inf)
    monkeypatch.setattr(notify, "PING_S", 1000.0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
        manager.bind(f"\0turtleseek-test-{tmp_path.parent.name}")
        notify.ready()
        notify.status("waiting:\nlifted")
        notify.watchdog()
        notify.watchdog()
        notify.stopping()
        heard = [manager.recv(99) for _ in range(4)]
    assert heard == [b"READY=1", b"STATUS=waiting: lifted", b"WATCHDOG=1", b"STOPPING=1"]
    notify.ready()


def test_the_lock_is_held_once_while_driving_and_let_go_after_lingering(tmp_path, monkeypatch):
    (story := tmp_path / "story").touch()
    monkeypatch.setattr(notify, "INHIBIT", ["sh", "-c", f"echo taken >>{story}; cat; echo released >>{story}"])
    lingering, brief = notify.Inhibitor(), notify.Inhibitor(linger_s=0.0)
    for driving in (False, True, True, False, True, False):
        lingering.hold(driving)
    until(lambda: story.read_text() == "taken\n")
    lingering.close()
    until(lambda: story.read_text() == "taken\nreleased\n")
    brief.hold(True)
    brief.hold(False)
    until(lambda: story.read_text() == "taken\nreleased\n" * 2)


def test_a_lock_that_is_refused_is_logged_and_not_raised(monkeypatch, capsys):
    monkeypatch.setattr(notify, "INHIBIT", ["sh", "-c", "echo Access denied >&2"])
    (inhibitor := notify.Inhibitor()).hold(True)
    until(lambda: "cannot keep the computer awake problem='Access denied'" in capsys.readouterr().err)
    inhibitor.close()
