import os
import threading
from contextlib import closing

from drivers.kobuki.commands import drive
from drivers.kobuki.port_lock import lock_port
from robot.processes.devices import halt
from tools.emulator.terminal import Terminal


def test_the_wheels_are_stopped_even_if_the_killed_base_process_is_slow_to_let_go():
    with closing(Terminal()) as terminal:
        threading.Timer(0.1, os.close, [lock_port(terminal.path, reclaiming=True)]).start()
        halt(terminal.path)
        assert drive(0, 0) in terminal.read()
