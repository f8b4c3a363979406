import errno
import os
import select
import subprocess
import sys
import termios

import pytest

from drivers.errors import DeviceError
from drivers.kobuki import commands
from drivers.kobuki.feedback import Feedback, encode
from drivers.kobuki.link import Link
from tools.emulator.terminal import Terminal

HOLD = "import fcntl, sys; port = open(sys.argv[1], 'r+b', 0); fcntl.{}(port, fcntl.LOCK_EX | fcntl.LOCK_NB); "


@pytest.fixture
def terminal():
    with Terminal() as terminal:
        yield terminal


def written(terminal):
    data = b""
    while select.select([terminal], [], [], 0.1)[0]:
        data += terminal.read()
    return data


def test_opening_and_closing_both_stop_the_wheels_even_after_an_error(terminal):
    with pytest.raises(KeyError), Link(terminal.path) as link:
        link.send(commands.drive(0.2, 0))
        raise KeyError
    assert written(terminal) == commands.STOP * 27 + commands.drive(0.2, 0) + commands.STOP * 27
    Link(terminal.path).close()


def test_a_split_frame_is_read_once_it_is_whole(terminal):
    frame = encode(Feedback(bumper=4, left_encoder=0x0D0A, right_encoder=0x1311))  # bytes that a cooked line alters
    with Link(terminal.path) as link:
        terminal.write(frame[:30])
        assert link.read(0.05) == []
        terminal.write(frame[30:])
        assert [feedback.raw for feedback in link.wait_until_live()] == [frame]


@pytest.mark.parametrize("hold", [HOLD.format("flock"), HOLD.format("lockf"), HOLD.partition("fcntl.{")[0]])
def test_a_held_port_is_left_untouched_and_its_holder_is_named_lock_or_no_lock(terminal, hold):
    command = [sys.executable, "-c", hold + "print(flush=True); sys.stdin.read()", terminal.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        settings = termios.tcgetattr(terminal)
        with pytest.raises(DeviceError, match=rf"in use by python.*process {holder.pid}"):
            Link(terminal.path)
    assert written(terminal) == b""
    assert termios.tcgetattr(terminal) == settings


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_an_open_link_keeps_both_kinds_of_program_out(terminal, lock):
    with Link(terminal.path):
        with pytest.raises(DeviceError, match="in use"):
            Link(terminal.path)
        other = subprocess.run([sys.executable, "-c", HOLD.format(lock), terminal.path], capture_output=True)
    assert b"BlockingIOError" in other.stderr


def test_an_open_port_is_not_a_live_robot(terminal):
    with Link(terminal.path) as link, pytest.raises(DeviceError, match="switch the base on"):
        terminal.write(b"$GPGGA,some other device\r\n")
        link.wait_until_live(0.1)


def test_a_pulled_cable_is_reported(terminal):
    with Link(terminal.path) as link:
        terminal.close()
        with pytest.raises(DeviceError, match="lost the Kobuki"):
            link.read(1)
        with pytest.raises(DeviceError, match="lost the Kobuki"):
            link.stop()


def test_a_wrong_port_is_named_and_never_written_to(tmp_path):
    with pytest.raises(DeviceError, match="there is no serial port"):
        Link(str(tmp_path / "missing"))
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(DeviceError, match="not a serial port"):
        Link(str(tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_forbidden_port_says_which_group_to_join(terminal, monkeypatch):
    def forbid(*_):  # file modes do not stop root, which the tests may run as
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="dialout"):
        patch.setattr(os, "open", forbid)
        Link(terminal.path)
