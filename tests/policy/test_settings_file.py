import pytest

from policy.errors import InputError
from policy.guard import GuardSettings
from policy.settings_file import read_settings
from robot.settings import RecordingSettings, RobotSettings

TEXT = '# réglages\nport = "/dev/à b"\nmax_steps = 1000\n[guard]\ncamera_tilt_deg = 2.0\n[recording]\nquota_mb = 5\n'
MEANT = RobotSettings(
    port="/dev/à b", max_steps=1000, guard=GuardSettings(camera_tilt_deg=2.0), recording=RecordingSettings(quota_mb=5)
)


def read(folder, content):
    (path := folder / "mes réglages.toml").write_bytes(content)
    return read_settings(path, RobotSettings)


@pytest.mark.parametrize(
    ("old", "new"),
    [("\n", "\r\n"), ("# ", "\ufeff# "), ("2.0", "2"), ("1000", "1e3"), ("= 5", "= 5.0"), ("1000", '"1000"')],
)
def test_a_file_as_people_save_it_means_what_the_clean_one_does(tmp_path, old, new):
    assert repr(read(tmp_path, TEXT.replace(old, new).encode())) == repr(MEANT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        (TEXT.encode("cp1252"), "save it as UTF-8"),
        (b"max_steps = 1.5", "Expected `int`, got `float` - at `max_steps`"),
        (b"max_steps = true", "`max_steps`"),
        (b'[guard]\ncamera_tilt_deg = "nan"', "`guard.camera_tilt_deg`"),
        (b"[guard]\ncamera_tilt_deg = 1,5", "'camera_tilt_deg = 1,5'"),
        ("\nmax_steps =\u00a05\n".encode(), r"'max_steps =\xa05'"),
        ("port = “/dev/kobuki”\n".encode(), "“/dev/kobuki”"),
        (b'port = "/dev', "Unterminated string"),
    ],
)
def test_what_cannot_be_read_gets_one_line_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert cause in str(caught.value) and "mes réglages.toml" in str(caught.value) and "\n" not in str(caught.value)
