import io
import os
import sys
import time

import pytest

from policy import progress as module
from policy.progress import progress


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(module, "QUIET_S", 0.0)
    monkeypatch.setattr(module, "LINE_S", (0.01, 0.01))


def until_shown(text, stream):
    for _ in range(6000):
        if text in stream.getvalue():
            return
        time.sleep(0.01)
    pytest.fail(f"{text!r} is not in {stream.getvalue()!r}")


def test_quick_work_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(module, "QUIET_S", 600)
    with progress("adding", 3) as work:
        assert sum(work.counting([1, 2, 3])) == 6
    assert (work.done, *capsys.readouterr()) == (3, "", "")


def test_a_log_hears_of_work_that_is_stuck_in_one_call_and_nothing_after_its_failure(impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    with pytest.raises(KeyError), progress("reading", 2000) as work:
        until_shown("reading: 0 of 2,000 (", log)
        work.advance()
        until_shown("reading: 1 of 2,000 (", log)
        raise KeyError
    said = log.getvalue()
    time.sleep(0.05)
    assert log.getvalue() == said and "\x1b" not in said


def test_a_terminal_gets_a_bar_that_leaves_the_cursor_and_stdout_alone(impatient, monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(os, "environ", {"TERM": "xterm"})
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with progress("loading [mine].tflite", 4):
        until_shown("loading [mine].tflite: 0 of 4", screen)
        assert screen.getvalue().rfind("\x1b[?25h") > screen.getvalue().rfind("\x1b[?25l")
        print("{}")
    assert capsys.readouterr().out == "{}\n"
