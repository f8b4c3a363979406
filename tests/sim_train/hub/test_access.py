"""Who may do what on a hub, and its limits."""

import pytest

from policy import sync
from policy.errors import InputError
from policy.file import sha256
from policy.marks import Marks
from robot.sync import client
from sim_train.hub import access
from sim_train.hub.api import Allowance
from sim_train.hub.store import Store
from tests.sim_train.hub.rig import Robot, header, serving, stranger, trainable

EPISODE = "/episodes/rosie/a"
PAGES = [("GET", path) for path in ("/", "/style.css")] + [("POST", f"{EPISODE}/delete")]
PAGES += [("GET", f"{EPISODE}/{name}") for name in ("poster.jpg", "video.mp4", "recording.mcap")]
CALLS = [("GET", "/hello"), ("GET", f"/policies/{'0' * 64}"), ("PUT", "/episodes/a/marks")]
CALLS = [(method, sync.API + path) for method, path in (*CALLS, ("POST", "/episodes/b"), ("PUT", "/episodes/b"))]


def test_each_token_opens_only_its_own_half_and_no_token_nothing(hub, robot):
    robot.record("a")
    robot.sync()
    tokens = {
        "": PAGES + CALLS,
        "guess": PAGES + CALLS,
        robot.pairing.token: PAGES,
        access.page_token(hub.store): CALLS,
    }
    for token, closed in tokens.items():
        with stranger(hub, token) as http:
            assert {http.request(*each, params={"token": token}).status_code for each in closed} == {401}
            assert {http.get(path).status_code for path in ("/docs", "/openapi.json", "/hub.key")} == {404}
    assert trainable(hub.store) == ["a"]


def test_the_page_takes_changes_only_from_itself_and_its_link_can_be_ended(hub, robot):
    robot.record("a")
    robot.sync()
    with stranger(hub) as http:
        assert http.get(access.page_link(hub.store), follow_redirects=True).status_code == 200
        for origin in ({}, {"origin": "https://127.0.0.1:1"}):
            assert http.post(f"{EPISODE}/delete", headers=origin).status_code == 403
        access.page_link(hub.store, renew=True)
        assert http.get("/").status_code == 401
    assert trainable(hub.store) == ["a"]


def test_a_robot_cannot_mark_anothers_episode(tmp_path, hub, robot):
    robot.record("a")
    robot.sync()
    with Robot(tmp_path / "other", hub).client() as other, pytest.raises(InputError, match="no episode other/a"):
        other.send_marks("a", Marks(withheld=True))
    assert trainable(hub.store) == ["a"]


def test_a_bad_upload_gets_one_line_and_leaves_nothing(hub, robot):
    offer = header(sync.Offer(sha256(b"whole"), 5))
    cases = [("a", offer, b"whale", 422), ("a", offer, b"who", 422), ("a", offer, b"whole!", 413)]
    cases += [(".a", offer, b"whole", 400), ("a", {}, b"whole", 400), ("a", header({"sha256": ".."}), b"", 400)]
    with stranger(hub, robot.pairing.token) as http:
        for name, headers, body, status in cases:
            response = http.put(f"{sync.API}/episodes/{name}", headers=headers, content=body)
            assert (response.status_code, len(response.text.splitlines())) == (status, 1)
    assert not [*hub.store.folder.rglob("*.mcap"), *hub.store.folder.rglob("*.partial")]


@pytest.mark.parametrize(("limit", "value"), [("max_episode_mb", 1), ("robot_mb_per_day", 1), ("keep_free_mb", 10**12)])
def test_a_size_limit_refuses_before_the_file_is_sent(tmp_path, limit, value):
    with serving(tmp_path / "hub", **{limit: value}) as hub:
        with stranger(hub, access.invite(hub.store, "rosie").token) as http:
            response = http.post(f"{sync.API}/episodes/a", headers=header(sync.Offer("0" * 64, 2_000_000)))
        assert response.is_error and limit in response.text


def test_a_hasty_robot_is_slowed_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "BUSY_S", 0)
    monkeypatch.setattr(client, "BUSY_TRIES", 2)
    with serving(tmp_path / "hub", robot_requests_per_minute=1) as hub:
        hasty = Robot(tmp_path / "hasty", hub)
        assert "1 requests a minute" in hasty.sync().last_error
        with stranger(hub, access.invite(hub.store, "calm").token) as http:
            assert http.get(f"{sync.API}/hello").is_success


def test_an_allowance_refills_but_does_not_pile_up():
    allowance = Allowance(60, period_s=60)
    allowance.spend("a", 50, now_s=0)
    assert [allowance.left("a", now_s) for now_s in (0, 20, 1000)] == [10, 30, 60]


def test_a_hub_takes_over_no_folder_that_is_in_use(tmp_path, hub):
    with pytest.raises(InputError, match="another hub"), serving(hub.store.folder):
        pass
    with pytest.raises(InputError, match="holds other files"):
        Store(tmp_path, create=True)
    hub.store.database.change("PRAGMA user_version = 9")
    with pytest.raises(InputError, match="hub format 9"):
        Store(hub.store.folder)
