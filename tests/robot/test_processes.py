"""`turtleseek run` as real processes, on a pseudo-terminal with the emulated robot behind it."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from PIL import Image

from drivers.kobuki.commands import STOP, drive, request
from policy.episode import Outcome
from policy.errors import InputError
from policy.goal import GOAL_SHAPE, goal_input, read_goal
from policy.record import read_episode
from robot import address, computer_battery, state_folder
from robot.modes import Request
from robot.processes.control_socket import ControlSocket
from robot.processes.supervisor import Supervisor
from robot.settings import RecordingSettings, RobotSettings
from robot.snapshot import take_snapshot
from robot.target import KeptTarget, Target
from tests.robot.room import Room
from tests.sim_train.hub.rig import Robot, serving
from tools.emulator import firmware
from tools.emulator.real_time import Emulator, RealTime, children
from tools.emulator.turtlebot import TurtleBot


@pytest.fixture(scope="module")
def forward_policy(policy_that):
    return str(policy_that("forward"))


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setattr(firmware, "TIMEOUT_MS", 10**9)  # so that any stop is the daemon's doing
    with ExitStack() as undo:
        yield undo


@pytest.fixture
def emulator(stack):
    return Emulator(TurtleBot(Room()), False, stack)


def until(emulator, condition):
    for _ in range(400):
        if condition():
            return
        emulator.run(0.05)
    pytest.fail("it never happened")


def driving(emulator):
    return any(emulator.turtlebot.firmware.wheel_targets_mps)


def command(emulator, *arguments, typed=subprocess.DEVNULL):
    words = [sys.executable, "-m", "tools.cli", *map(str, arguments)]
    with subprocess.Popen(words, stdin=typed, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(emulator, lambda: process.poll() is not None)
        finally:
            process.kill()
        return process.returncode, *process.communicate()


def child(daemon, name):
    return children(daemon.process)[name]


def gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


def set_going(emulator, daemon):
    until(emulator, lambda: daemon.status().state == "ready")
    assert not driving(emulator)
    daemon.request(Request.START)
    until(emulator, lambda: driving(emulator))


def test_start_stop_and_status_control_a_daemon_that_otherwise_stands_still(emulator, stack, forward_policy, tmp_path):
    folder = tmp_path / ("deep" * 40)
    daemon = RealTime(emulator, RobotSettings(policy=forward_policy), folder, stack)

    def tell(word):
        return json.loads(command(emulator, word, "--state-dir", folder, "--json")[1])

    assert {"state": "ready", "policy": "forward", "episodes": 0}.items() <= tell("status").items()
    assert emulator.turtlebot.body.pose == (0, 0, 0)
    assert not (folder / "control.sock").stat().st_mode & stat.S_IRWXO and not folder.stat().st_mode & stat.S_IRWXO
    assert "another turtleseek" in command(emulator, "run", "--policy", forward_policy, "--state-dir", folder)[2]
    assert tell("start")["state"] == "searching"
    until(emulator, lambda: emulator.turtlebot.body.pose[0] > 0.1)
    with pytest.raises(InputError, match="stop the robot"):
        daemon.configure(RobotSettings(max_steps=1))
    assert tell("stop")["state"] == "ready"
    until(emulator, lambda: not driving(emulator) and daemon.status().episodes == 1)
    emulator.turtlebot.overrides = {"charger": 6}
    refusal = command(emulator, "start", "--state-dir", folder)
    assert refusal == (1, "", "turtleseek: cannot start: on the charger\n")


def test_it_stops_and_recovers_whichever_child_dies_or_freezes(emulator, stack, forward_policy, tmp_path):
    daemon = RealTime(emulator, RobotSettings(policy=forward_policy), tmp_path, stack)
    for name, blow in (("base", signal.SIGKILL), ("base", signal.SIGSTOP), ("camera", signal.SIGSTOP)):
        set_going(emulator, daemon)
        os.kill(child(daemon, name), blow)
        if name == "base":  # as if it had been struck in the middle of a write
            emulator.turtlebot.firmware.receive(drive(0.3, 0)[:6])
        until(emulator, lambda: daemon.status().state == "waiting")
        until(emulator, lambda: not driving(emulator))
        assert daemon.status().last_outcome == "fault"


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_the_wheels_stop_whatever_befalls_the_parent(emulator, stack, forward_policy, tmp_path, blow):
    daemon = RealTime(emulator, RobotSettings(policy=forward_policy), tmp_path, stack)
    set_going(emulator, daemon)
    orphans = children(daemon.process).values()
    daemon.process.send_signal(blow)
    until(emulator, lambda: not driving(emulator))
    if blow == signal.SIGTERM:
        until(emulator, lambda: daemon.process.poll() == 0)
        assert read_episode(next(tmp_path.glob("episodes/*.mcap"))).ending.outcome == Outcome.STOPPED
    daemon.process.kill()
    until(emulator, lambda: all(map(gone, orphans)))


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ("", ["--port", "{folder}/ttyUSB9"], "there is no serial port"),
        ("", ["--camera", "emulated:{folder}/none"], "there is no camera"),
        ("", ["--camera", "{folder}/none.oni"], "none.oni"),
        ("", ["--policy", "{folder}/robot.toml"], "robot.toml"),
        ("[guard]\ncamera_hieght_m = 0.3", [], "camera_hieght_m"),
        ("max_steps = -1", [], "max_steps"),
    ],
)
def test_bad_input_gets_one_line_and_the_wheels_never_move(
    emulator, forward_policy, tmp_path, settings, options, cause
):
    heard, receive = bytearray(), emulator.turtlebot.firmware.receive
    emulator.turtlebot.firmware.receive = lambda data: (heard.extend(data), receive(data))
    (config := tmp_path / "robot.toml").write_text(settings)
    usual = ["--port", emulator.port, "--camera", emulator.camera_uri, "--policy", forward_policy, "--config", config]
    options = [option.format(folder=tmp_path) for option in options]
    status, out, error = command(emulator, "run", "--start", "--state-dir", tmp_path, *usual, *options)
    assert (status, out, error.count("\n")) == (1, "", 1) and cause in error
    assert not heard.replace(STOP, b"").replace(request(), b"")


def test_status_without_a_daemon_says_so(emulator, tmp_path):
    status, _, error = command(emulator, "status", "--state-dir", tmp_path)
    assert status == 1 and "no daemon is running" in error


def test_devices_absent_or_unplugged_are_named_and_waited_for(stack, forward_policy, tmp_path):
    emulator = Emulator(TurtleBot(Room()), True, stack)
    port, camera = Path(emulator.port), emulator.openni
    port.rename(tmp_path / "drawer")
    camera.unplug()
    daemon = RealTime(emulator, RobotSettings(policy=forward_policy, wait_for_devices=True), tmp_path, stack)
    until(emulator, lambda: "there is no serial port" in daemon.status().reason)
    (tmp_path / "drawer").rename(port)
    until(emulator, lambda: "no camera found" in daemon.status().reason)
    camera.plug_in()
    set_going(emulator, daemon)
    camera.unplug()
    until(emulator, lambda: "camera" in daemon.status().reason)
    emulator.unplug_base()
    until(emulator, lambda: "serial port" in daemon.status().reason)
    camera.plug_in()
    emulator.plug_in_base()
    set_going(emulator, daemon)
    assert (tmp_path / "daemon.log").read_text().count("no camera found") <= 2


def test_it_may_start_at_boot_and_lends_its_senses_while_it_runs(emulator, stack, forward_policy, tmp_path):
    daemon = RealTime(emulator, RobotSettings(policy=forward_policy, start_on="boot"), tmp_path, stack)
    until(emulator, lambda: driving(emulator))
    asked = stack.enter_context(ThreadPoolExecutor(1)).submit(take_snapshot, tmp_path)
    until(emulator, asked.done)
    feedback, frame = asked.result().feedback, asked.result().frame
    assert (feedback.firmware, feedback.battery_dv, frame.rgb.shape) == ((1, 2, 0), 160, (240, 320, 3))
    assert frame.depth_mm[0, 0] == 6000
    looked = command(emulator, "look", "--policy", forward_policy, "--state-dir", tmp_path, "--json")
    assert json.loads(looked[1])["action"] == "forward"
    assert "is in use by python" in command(emulator, "base", "stop", "--port", emulator.port)[2]
    address.hurry_stop(tmp_path)
    until(emulator, lambda: not driving(emulator))
    emulator.run(0.5)
    assert daemon.status().state == "ready"
    assert json.loads(command(emulator, "start", "--collect", "--state-dir", tmp_path, "--json")[1])["collecting"]


def test_the_control_socket_belongs_to_the_folders_group_alone(tmp_path):
    group = 4242 if os.getuid() == 0 else max(os.getgroups(), default=os.getgid())
    os.chown(tmp_path, -1, group)
    with closing(ControlSocket(tmp_path)):
        found = (tmp_path / "control.sock").stat()
    assert (found.st_gid, stat.S_IMODE(found.st_mode)) == (group, 0o660)


def test_commands_find_the_service_only_while_it_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(address, "UNIT", unit := tmp_path / "turtleseek.service")
    assert state_folder.default_state_dir().is_relative_to(Path.home()) and not state_folder.default_settings_file()
    unit.touch()
    assert state_folder.default_state_dir() == Path("/var/lib/turtleseek")
    assert state_folder.default_settings_file() == Path("/etc/turtleseek/robot.toml")


def test_a_laptop_that_is_nearly_flat_does_not_drive(emulator, stack, forward_policy, tmp_path, monkeypatch):
    monkeypatch.setattr(computer_battery, "percent_left", lambda: 14)
    settings = RobotSettings(emulator.port, emulator.camera_uri, forward_policy)
    supervisor = Supervisor(lambda: settings, tmp_path, "tools.emulator.camera", stack, start=True)
    until(emulator, lambda: supervisor.serve() or not supervisor._start_pending)
    assert supervisor._answer("start") == "cannot start: the computer's battery is low" and not driving(emulator)


def test_a_running_daemon_follows_the_policy_commands_and_runs_a_trial(emulator, stack, policy_that, tmp_path):
    def tell(*words, **how):
        return json.loads(command(emulator, *words, "--state-dir", tmp_path, "--json", **how)[1])

    daemon = RealTime(emulator, RobotSettings(recording=RecordingSettings(full_size=True)), tmp_path, stack)
    assert tell("policy", "install", policy_that("forward", width=160))["policy"] == "forward160"
    set_going(emulator, daemon)
    daemon.request(Request.STOP)
    until(emulator, lambda: daemon.status().sync.backlog == 1)
    recording = Path(daemon.status().last_recording)
    assert read_episode(recording).steps[0].image.shape == (120, 160, 4)
    with recording.open("rb") as file:
        assert list(make_reader(file).iter_messages("/camera/full/depth/compressed"))
    (tmp_path / "typed").write_text("go\nfalse claim\n3\n")
    with (tmp_path / "typed").open() as typed:
        report = tell("trial", "hall", "--policies", policy_that("claims"), "--episodes", 1, typed=typed)
    assert report["complete"] and (report["rows"][0]["outcome"], report["policies"][0]["false_claim"]) == ("found", 1)
    assert tell("policy", "rollback")["policy"] == daemon.status().policy == "default"


def test_a_paired_daemon_sends_its_episode_takes_the_hubs_policy_and_drives_on_without_the_hub(
    emulator, stack, policy_that, tmp_path
):
    def search():
        set_going(emulator, daemon)
        daemon.request(Request.STOP)

    with serving(tmp_path / "hub") as hub:
        published = hub.store.publish(policy_that("forward"), "")
        Robot(tmp_path / "robot", hub)
        daemon = RealTime(emulator, RobotSettings(), tmp_path / "robot", stack)
        until(emulator, lambda: daemon.status().policy_sha256 == published.sha256)
        search()
        until(emulator, lambda: daemon.status().sync.uploaded == 1 and not daemon.status().sync.busy)
    until(emulator, lambda: not driving(emulator))
    search()
    until(emulator, lambda: "cannot reach the hub" in daemon.status().sync.last_error)
    assert daemon.status().sync.backlog == 1


def test_a_daemon_takes_its_target_from_the_camera_or_a_photo_and_only_while_it_stands(
    emulator, stack, policy_that, tmp_path, monkeypatch
):
    def tell(*words):
        _, out, error = command(emulator, *words, "--state-dir", tmp_path, "--json")
        return json.loads(out) if out else error

    view = Room().photograph(Room.start, 0)
    monkeypatch.setattr(Room, "photograph", lambda *_: view)
    Image.new("RGB", (90, 60), "red").save(photo := tmp_path / "red.png")
    daemon = RealTime(emulator, RobotSettings(policy=str(policy_that("forward", goal=True))), tmp_path, stack)
    assert "cannot start: policy forward-photo needs a photo" in tell("start")
    assert np.array_equal(read_goal(tell("target", "--from-camera")["picture"]), goal_input(view[0]))
    assert (daemon.status().state, emulator.turtlebot.body.pose) == ("ready", (0, 0, 0))
    tell("target", shutil.copy(photo, tmp_path / "the same.png"))
    assert {"state": "searching", "target": "red.png"}.items() <= tell("start", "--target", photo).items()
    assert "is driving" in tell("target", "--from-camera") and "is driving" in tell("start", "--target", photo)
    daemon.request(Request.STOP)
    until(emulator, lambda: daemon.status().last_recording)
    assert (read_episode(Path(daemon.status().last_recording)).beginning.goal == (255, 0, 0)).all()


def test_run_keeps_its_target_unless_it_refuses_it(emulator, stack, forward_policy, policy_that, tmp_path):
    def supervisor(policy):
        settings = RobotSettings(emulator.port, emulator.camera_uri, str(policy))
        return Supervisor(lambda: settings, tmp_path, "tools.emulator.camera", stack, False, target)

    target = Target.of("mug.jpg", np.zeros(GOAL_SHAPE, np.uint8))
    with pytest.raises(InputError, match="finds only the pyramid"):
        supervisor(forward_policy)
    assert KeptTarget(tmp_path).read() is None
    supervisor(policy_that("forward", goal=True))
    assert KeptTarget(tmp_path).read() == target


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killing_trial_stops_its_episode(emulator, stack, forward_policy, tmp_path, number):
    daemon = RealTime(emulator, RobotSettings(), tmp_path, stack)
    words = [sys.executable, "-m", "tools.cli", "trial", "hall", "--policies", forward_policy, "--episodes=1"]
    trial = stack.enter_context(subprocess.Popen([*words, "--state-dir", tmp_path], stdin=subprocess.PIPE, bufsize=0))
    stack.callback(trial.kill)
    trial.stdin.write(b"go\n")
    until(emulator, lambda: driving(emulator))
    trial.send_signal(number)
    until(emulator, lambda: daemon.status().last_outcome == "stopped")
    assert ("nobody is conducting" in (tmp_path / "daemon.log").read_text()) == (number == signal.SIGKILL)
