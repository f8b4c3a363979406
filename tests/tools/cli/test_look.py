import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from policy.actions import ACTIONS
from policy.errors import InputError
from policy.runtime import load_policy
from tests.policies import export, random_network
from tests.robot.room import Room
from tools.cli.main import app
from tools.look import look


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("look")
    export(random_network(), folder / "policy.tflite")
    rgb, depth_mm = Room(2.0).photograph((0, 0, 0), 0)
    cv2.imwrite(str(folder / "rgb.png"), rgb[..., ::-1])
    cv2.imwrite(str(folder / "depth.png"), depth_mm)
    cv2.imwrite(str(folder / "small.png"), depth_mm[::2, ::2])
    cv2.imwrite(str(folder / "8bit.png"), depth_mm.astype(np.uint8))
    (folder / "empty.png").touch()
    return folder


def invoke(folder, **files):
    options = [f"--{name}={folder / file}" for name, file in {"policy": "policy.tflite", **files}.items()]
    return CliRunner().invoke(app, ["look", "--json", *options], catch_exceptions=False)


def test_saved_pictures_get_the_answer_that_the_camera_would(folder):
    decision = look(load_policy(folder / "policy.tflite"), *Room(2.0).photograph((0, 0, 0), 0))
    report = json.loads(invoke(folder, rgb="rgb.png", depth="depth.png").stdout)
    assert (report["found"], report["action"]) == (decision.found, ACTIONS[decision.action].name)
    assert list(report["q"].values()) == pytest.approx(decision.q, abs=0.001)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"rgb": "rgb.png"}, "needs depth"),
        ({"depth": "depth.png"}, "--rgb"),
        ({"rgb": "rgb.png", "depth": "8bit.png"}, "16-bit"),
        ({"rgb": "rgb.png", "depth": "small.png"}, "must match"),
        ({"rgb": "empty.png", "depth": "depth.png"}, "not a whole PNG"),
        ({"rgb": "none.png", "depth": "depth.png"}, "no such picture"),
    ],
)
def test_unusable_pictures_are_refused_by_name(folder, files, cause):
    with pytest.raises(InputError, match=cause):
        invoke(folder, **files)
