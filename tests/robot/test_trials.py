"""Trials on an emulated robot, with an operator who types what a list says."""

import csv
import json

import pytest
from typer.testing import CliRunner

from policy.errors import InputError
from policy.intervals import student_95
from robot.modes import MOVING, Request
from robot.policies import Policies
from tests.robot.room import Room
from tests.robot.test_lockstep import Rig
from tools.cli.main import app
from tools.trial import conduct, summary
from tools.trial.book import Book, Entrant, Plan, Row


class Lab:
    def __init__(self, folder, room=None):
        self.book, self.said = Book(folder, "hall"), []
        self.book.folder.mkdir(exist_ok=True)
        self.rig = Rig(folder, room, start=False, max_steps=8)

    def daemon(self, word):
        if word not in ("status", "attend"):
            self.rig.request(Request(word))
        if (status := self.rig.status()).state not in MOVING and status.reason and word == "trial":
            raise InputError(f"cannot start: {status.reason}")
        return status

    def run(self, typed, paths=(), episodes=None, sleep=None):
        typed = iter(typed)

        def ask(question):
            self.said.append(question)
            self.rig.run(1.1)
            assert not self.rig.driving
            if (answer := next(typed, None)) is None:
                raise EOFError
            return answer(self) if callable(answer) else answer

        plan = self.book.open([str(path) for path in paths], episodes)
        conduct.Conductor(self.book, plan, self.daemon, sleep or self.rig.run, self.said.append, ask).run()

    def rows(self):
        return list(csv.DictReader(self.book.table.read_text().splitlines()))


def judge(lab):
    return "s" if lab.rig.status().last_outcome == "found" else "timeout"


def test_a_trial_interleaves_its_policies_and_keeps_a_row_for_each_episode(tmp_path, policy_that):
    lab, paths = Lab(tmp_path), (policy_that("claims"), policy_that("forward"))
    first_round = ["", "go", "", judge, "far", "450", "4,5 m", "go", judge, ""]
    lab.run([*first_round, "go", "aborted", "a visitor", "go", judge, "3", "go", judge, ""], paths, 2)
    rows = lab.rows()
    assert [(row["round"], row["shortest_m"]) for row in rows] == [("1", "4.5")] * 2 + [("2", "")] + [("2", "3.0")] * 2
    assert (rows[2]["verdict"], rows[2]["note"], rows[2]["policy"]) == ("aborted", "a visitor", rows[3]["policy"])
    assert {row["policy"] for row in rows[:2]} == {row["policy"] for row in rows[3:]} == {"claims", "forward"}
    recorded = [(each.beginning.trial, each.beginning.policy_name) for each in lab.rig.episodes()]
    assert recorded == [(f"hall/{row['number']}", row["policy"]) for row in rows]
    assert not any("claims" in line or "forward" in line for line in lab.said)
    lab.rig.run(1.1)
    assert (lab.rig.status().policy, lab.rig.status().trial, Policies(tmp_path).index().shipped.episodes) == (
        "script",
        "",
        0,
    )
    printed = CliRunner().invoke(app, ["trial", "hall", "--state-dir", str(tmp_path), "--json"], catch_exceptions=False)
    report = json.loads(printed.stdout)
    assert report["complete"] and [each["success"] for each in report["policies"]] == [1, 0]
    assert "95% intervals" in (tmp_path / "trials/hall.txt").read_text()


def test_an_open_trial_freezes_updates_and_obeys_no_other_start_until_it_is_ended(tmp_path, policy_that):
    with pytest.raises(EOFError):
        Lab(tmp_path).run([], [policy_that("forward")], 1)
    lab = Lab(tmp_path)
    for start in (Request.START, Request.COLLECT):
        lab.rig.request(start)
    lab.rig.run(1.5)
    lab.rig.show(0.1, buttons=1)
    assert lab.rig.states(1) == ["ready"] and "turtleseek trial hall" in lab.rig.status().reason
    assert not Policies(tmp_path).wants("1" * 64)
    with pytest.raises(InputError, match="frozen"):
        Policies(tmp_path).offer(policy_that("left"))
    with pytest.raises(InputError, match="other policies"):
        lab.run([], [policy_that("left")])
    conduct.end(lab.book, lab.book.read())
    assert lab.rig.states(1) == ["ready"] and not lab.rig.status().reason
    lab.rig.request(Request.START)
    assert (lab.rig.status().state, lab.rig.status().policy) == ("searching", "script")


def test_a_reboot_aborts_a_running_episode_and_keeps_a_finished_one_for_its_verdict(tmp_path, policy_that):
    lab = Lab(tmp_path)

    def lose_power(seconds):
        lab.rig.run(1)
        lab.rig.store.tend()
        raise SystemExit

    with pytest.raises(SystemExit):
        lab.run(["go"], [policy_that("forward")], 1, lose_power)
    with pytest.raises(EOFError):
        Lab(tmp_path).run(["go"])
    Lab(tmp_path).run(["t", "5"])
    assert [(row["outcome"], row["verdict"]) for row in lab.rows()] == [("cut", "aborted"), ("timeout", "timeout")]


def test_a_refused_start_is_no_row_and_a_bump_leaves_the_robot_standing(tmp_path, policy_that):
    def on_the_charger(lab):
        lab.rig.show(0.1, charger=6)
        lab.rig.turtlebot.overrides = {"charger": 6}
        return "go"

    def off_it(lab):
        lab.rig.turtlebot.overrides = {}
        return "go"

    lab = Lab(tmp_path, Room(0.3, "glass"))
    lab.run([on_the_charger, off_it, "success", "c", "2"], [policy_that("forward")], 1)
    assert "cannot start: on the charger" in lab.said and lab.rig.states(3) == ["ready"]
    assert [(row["outcome"], row["verdict"]) for row in lab.rows()] == [("bump", "collision")]


def test_ctrl_c_stops_the_robot_and_the_operator_still_judges(tmp_path, policy_that):
    def interrupt(seconds):
        raise KeyboardInterrupt

    (lab := Lab(tmp_path)).book.open([str(policy_that("forward"))], 1)
    with pytest.raises(EOFError):
        lab.run(["go", "a", "stairs"], sleep=interrupt)
    assert [(row["outcome"], row["verdict"]) for row in lab.rows()] == [("stopped", "aborted")]


def test_the_summary_gives_figures_worked_out_by_hand():
    def rows(name, successes):
        measured = {"seconds": 20.0, "driven_m": 8.0, "shortest_m": 5.0}
        return [Row(0, n, name, "", "", "success" if n < successes else "timeout", **measured) for n in range(20)]

    aborted = Row(0, 1, "b", "", "", "aborted")
    plan = Plan("hall", [Entrant("a", ""), Entrant("b", "")], 20, 0, [*rows("a", 10), aborted, *rows("b", 18)])
    (a, b), (gain,) = (summary.summarise(plan)[key] for key in ("policies", "differences"))
    assert (a["spl"], b["success"], b["success_if_aborted_fail"]) == (0.25, 0.9, 18 / 21)
    assert a["intervals"]["success"] == pytest.approx((0.299, 0.701), abs=1e-3)
    assert a["intervals"]["spl"] == pytest.approx((0.130, 0.370), abs=1e-3)
    assert (gain["success"], *gain["interval"]) == pytest.approx((0.4, 0.144, 0.583), abs=1e-3)
    assert [student_95(n) for n in (2, 5, 30)] == pytest.approx([4.303, 2.571, 2.042], abs=0.006)
    assert "none" in summary.describe(summary.summarise(Plan("hall", plan.policies, 20, 0)))


def test_a_new_trial_that_is_refused_leaves_nothing_and_an_old_one_stays(tmp_path, policy_that):
    def refused(*given):
        with pytest.raises(InputError, match="is driving"), lab.book.opened(*given) as plan:
            conduct.Conductor(lab.book, plan, lab.daemon, lab.rig.run, lab.said.append, input).run()

    (lab := Lab(tmp_path)).rig.request(Request.START)
    refused([str(policy_that("forward"))], 1)
    assert not list(lab.book.folder.iterdir())
    plan = lab.book.open([str(policy_that("left"))], 2)
    refused([], None)
    assert lab.book.read() == plan
