import pytest

from policy.errors import InputError
from policy.folder_lock import locked_folder


def test_a_folder_has_one_user_at_a_time_and_is_closed_to_strangers(tmp_path):
    folder = tmp_path / "runs" / "new"
    with locked_folder(folder), pytest.raises(InputError, match="another turtleseek"), locked_folder(folder):
        pass
    with locked_folder(folder):
        assert not folder.stat().st_mode & 0o007


def test_what_goes_wrong_inside_is_not_blamed_on_the_lock(tmp_path):
    with pytest.raises(BlockingIOError), locked_folder(tmp_path):
        raise BlockingIOError
