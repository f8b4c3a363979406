import itertools
import json
import os
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from policy.errors import InputError
from policy.file import unpack
from sim_train.learn.checkpoint import load_checkpoint
from sim_train.learn.learner import Learner
from sim_train.render.calibration import calibrated_player
from sim_train.render.studio import Studio
from sim_train.render.unity import protocol
from sim_train.render.unity.player import Player
from sim_train.render.unity.renderer import UnityRenderer
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings, UnitySettings
from tests.sim_train.render.unity.players import mutant, script
from tools.cli.main import app


@pytest.fixture(autouse=True)
def logs_go_to_the_test(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def run(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def frames(player, between=lambda: None):
    with closing(UnityRenderer(player)) as renderer, closing(Studio(renderer)) as studio:
        studio.draw()
        between()
        return np.array([np.dstack(picture) for picture in studio.draw()])


@pytest.mark.parametrize("size", [(80, 60), (320, 240)])
def test_only_the_picture_differs_from_the_built_in_renderer(stand_in, size):
    settings = SimSettings(preset="people", width=size[0], height=size[1], guard=False, unity=stand_in)
    ours, builtin = (
        Batch(msgspec.structs.replace(settings, renderer=name), 3, itertools.count(7)) for name in ("unity", "builtin")
    )
    for step in range(12):
        for batch in (ours, builtin):
            batch.signals.command[:] = 0.2, 1.0, 0
            batch.restart() if step == 6 else batch.step()
        assert np.array_equal(ours.signals.motion, builtin.signals.motion)
        assert np.array_equal(ours.clean_colour[..., 3], builtin.clean_colour[..., 3])
        assert np.isclose(ours.clean_inverse_depth, builtin.clean_inverse_depth, rtol=0.05).mean() > 0.97
        assert 1 < abs(ours.clean_colour.astype(int) - builtin.clean_colour).mean() < 30
    ours.close()
    assert not calibrated_player(stand_in).seeds


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "hang"])
def test_a_failed_player_is_replaced_and_the_frames_are_the_same(stand_in, fault, capsys):
    player = Player(stand_in)
    expected, first = frames(player), player.process

    def strike():
        os.kill(first.pid, fault)
        player._socket.settimeout(0.2)

    assert np.array_equal(frames(player, strike), expected)
    assert first.poll() is not None
    assert capsys.readouterr().err.count("being restarted") == 1
    player.stop()


def test_the_editor_is_waited_for_and_serves_a_frame_at_a_time_alike(stand_in):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Player, UnitySettings("editor", frames_per_read=1, editor_port=port))
        press_play = f"for n in $(seq 100); do {stand_in.player} -turtleseekPort {port} && exit; sleep 0.1; done"
        with subprocess.Popen(press_play, shell=True) as editor:
            assert np.array_equal(frames(waiting.result()), frames(calibrated_player(stand_in)))
            waiting.result().stop()
    assert editor.returncode == 0  # it left when the socket closed


@pytest.mark.parametrize(
    ("commands", "advice"),
    [(None, "build-player"), ("echo no display; exit 3", "status 3.*xvfb-run.*its log is"), ("sleep 9", "patience_s")],
)
def test_a_player_that_does_not_start_gets_advice(tmp_path, commands, advice):
    path = script(tmp_path, commands) if commands else tmp_path / "missing"
    with pytest.raises(InputError, match=advice):
        Player(UnitySettings(str(path), patience_s=0.1 if commands == "sleep 9" else 60))


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (("Link.cs", "ProtocolVersion = 1", "ProtocolVersion = 0"), "protocol '0'.*build it again"),
        (("StandIn.cs", '"a software rasteriser"', '""'), "no graphics device.*xvfb-run"),
    ],
)
def test_an_unfit_player_gets_advice(tmp_path, fault, advice):
    with pytest.raises(InputError, match=advice):
        Player(mutant(tmp_path, *fault))


def test_an_error_that_restarts_do_not_cure_is_reported(stand_in, monkeypatch):
    monkeypatch.setattr("sim_train.render.unity.player.RESTARTS", 1)
    player = Player(stand_in)
    with pytest.raises(InputError, match=r"2 times in a row.*EndOfStream"):
        player.persist(lambda: player.ask(protocol.LOAD, b"cut short"))
    assert player.process is None


def test_a_player_that_goes_blank_after_calibration_has_failed(tmp_path, monkeypatch, stand_in):
    monkeypatch.setattr("sim_train.render.unity.player.RESTARTS", 0)
    player = Player(mutant(tmp_path, "Samples.cs", "DepthUnits = 4096", "DepthUnits = 0"))
    player.calibrated = True
    with pytest.raises(InputError, match="blank"):
        frames(player)


def test_the_shipped_policy_finds_targets_through_the_stand_in(stand_in):
    report = run("eval", "--renderer", "unity", "--player", stand_in.player, "--episodes", 6)
    assert (report["renderer"], report["changed"]) == ("stand-in", {})
    assert report["success"] > 0.8


def test_the_demo_names_the_stand_in(stand_in, tmp_path):
    options = "--fast", "--episodes", 1, "--seed", 1_000_002, "--state-dir", tmp_path / "state"
    report = run("demo", "--player", stand_in.player, *options)
    assert (report["renderer"], report["success"]) == ("stand-in", 1)


def test_training_outlives_a_crash_and_its_files_name_the_stand_in(stand_in, tmp_path, monkeypatch):
    (config := tmp_path / "train.toml").write_text(
        f"frames = 192\nenvs = 8\nsteps = 8\nminibatches = 2\neval_episodes = 1\ninit = 'default'\n"
        f"[sim.unity]\nplayer = '{stand_in.player}'\n"
    )
    iterate, killed = Learner.iterate, []

    def crash_first(*arguments):
        killed.append(calibrated_player(stand_in).process)
        killed[-1].kill()
        return iterate(*arguments)

    monkeypatch.setattr(Learner, "iterate", crash_first)
    report = run("train", "--renderer", "unity", "--config", config, "--out", tmp_path, "--device", "cpu")
    progress = load_checkpoint(tmp_path).progress
    assert (progress.frames, len(set(killed))) == (192, 3)
    origin = unpack((tmp_path / "policy.tflite").read_bytes(), "trained").manifest.origin
    assert report["renderer"] == progress.renderer == origin["renderer"] == "stand-in"
    progress.renderer = "unity"
    progress.note_renderer()
    assert progress.renderer == "stand-in+unity"


def test_the_bench_names_the_player_that_it_timed(stand_in, monkeypatch):
    monkeypatch.setattr("tools.bench.unity.EPISODES", 1)
    report = run("bench", "unity", "--player", stand_in.player, "--rounds", 1)
    assert report["renderer"] == "stand-in"
    assert report["transport_us_per_frame"]["wall"] > 0
    assert 0 < report["loading_share_of_episode"]["wall"] < 1
