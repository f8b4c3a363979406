"""The schedule, with a real child process in the place of `finetune`."""

import fcntl
import sys
import time

from sim_train.hub import overview
from sim_train.hub.schedule import LOG, Schedule

HOUR_S = 3600


def kinds(store):
    return [item["kind"] for item in overview.news(store)]


def test_it_runs_only_when_due_and_with_new_episodes_and_a_failure_stops_nothing(hub, robot):
    command = [sys.executable, "-c", "print('progress'); exit('turtleseek: out of memory')"]
    schedule, began_s = Schedule(hub.store, command, HOUR_S), time.time()

    def kinds_after(hours):
        schedule.run_if_due(began_s + hours * HOUR_S, began_s)
        return kinds(hub.store)

    robot.record("a", trial="corridor/1"), robot.sync()
    assert kinds_after(2) == []
    robot.record("b"), robot.sync()
    assert kinds_after(0.9) == []
    assert kinds_after(1.1) == kinds_after(0.9) == ["failed", "started"]
    assert overview.news(hub.store)[0]["note"].startswith("turtleseek: out of memory")
    with (hub.store.folder / LOG).open() as orphan:  # a run that a killed hub left behind
        fcntl.flock(orphan, fcntl.LOCK_EX)
        assert len(kinds_after(2)) == 2
    refuse = "import sys, pathlib, sim_train.hub.store as s; s.Store(pathlib.Path(sys.argv[1])).record_refusal('no', 2)"
    command[2:] = refuse, str(hub.store.folder)
    assert kinds_after(2) == kinds_after(9) == ["refused", "started", "failed", "started"]
    robot.record("c"), robot.sync()  # which a run that only resumes does not learn from
    assert len(kinds_after(2)) == 6 and len(kinds_after(2)) == 8


def test_a_hub_that_ends_takes_its_run_with_it(hub, robot):
    robot.record("a"), robot.sync()
    schedule = Schedule(hub.store, [sys.executable, "-c", "import signal; signal.pause()"], 0.01)
    schedule.start()
    while not kinds(hub.store):
        time.sleep(0.01)
    schedule.close()
    assert kinds(hub.store) == ["failed", "started"] and "was stopped" in overview.news(hub.store)[0]["note"]
