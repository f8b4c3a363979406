"""The hub's page, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from policy.episode import Outcome
from policy.marks import Marks
from sim_train.hub import access
from tests.sim_train.hub.rig import trainable

HOSTILE = '"><img src=x onerror=alert(1)><b>{{7*7}}</b>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, hub):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(access.page_link(hub.store))
        yield page
    assert not complaints


def test_a_user_watches_judges_withholds_and_deletes(hub, robot, page):
    assert "token" not in page.url
    expect(page.locator("#episodes")).to_contain_text("None here")
    robot.record("a-bump", Outcome.BUMP), robot.record("b-claim", steps=8), robot.record("c-claim", policy="newer")
    robot.sync()
    hub.store.record_refusal("success may have fallen by 3 points")
    page.reload()
    cards = page.locator("#episodes article")
    expect(cards).to_contain_text(["a-bump", "c-claim", "b-claim"])
    expect(page.locator("#robots")).to_contain_text("rosie")
    expect(page.locator("#finetuning")).to_contain_text("fallen by 3 points")
    expect(page.locator("#policies .legend")).to_have_text(["claimed 100%", "claimed 50% bump 50%"])

    card = cards.filter(has_text="b-claim")
    card.get_by_role("link", name="Play").click()
    played = card.locator("video").evaluate(
        """async video => {
            await video.play();
            video.currentTime = 2.5;
            await new Promise(done => video.onended = done);
            return [video.duration, video.videoWidth];
        }"""
    )
    assert played == [3, 1000]

    card.get_by_role("button", name="Wrong").click()
    expect(cards.first).to_contain_text("false claim")
    page.get_by_role("link", name="claimed", exact=True).click()
    expect(cards).to_have_count(1)
    cards.get_by_role("button", name="Right").click()
    expect(cards).to_have_count(0)
    assert [episode.marks for episode in hub.store.training_episodes()] == [Marks("right"), Marks("wrong"), Marks()]

    page.get_by_role("link", name="all", exact=True).click()
    cards.filter(has_text="a-bump").get_by_role("button", name="Withhold").click()
    expect(cards.filter(has_text="a-bump")).to_contain_text("withheld")
    card.get_by_text("Delete", exact=True).click()
    card.get_by_role("button", name="Delete for good").click()
    expect(cards).to_have_count(2)
    assert trainable(hub.store) == ["c-claim"] and not list(hub.store.folder.rglob("*b-claim*"))


def test_names_that_robots_send_stay_text(hub, robot, page):
    robot.record("a", policy=HOSTILE, trial=HOSTILE), robot.record("b")
    robot.sync()
    hub.store.set_aside("rosie", "b", HOSTILE)
    page.reload()
    expect(page.get_by_text(HOSTILE)).to_have_count(4)
    expect(page.locator("img[onerror], b, script")).to_have_count(0)
