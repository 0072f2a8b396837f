"""Counts from before a list with no click was a miss: they open, and never mix with today's."""

import datetime

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.govern.evidence import Evidence
from evenhand.ranking.tallies import LOGGED_SUMS, UserTally, tally_from_dict

USER = np.repeat(np.arange(400), 2)
LOG = pd.DataFrame({"user": USER, "item": [1, 2] * 400, "rank": [1, 2] * 400, "sex": np.where(USER % 2, "m", "f")})
LOG["click"] = (LOG["rank"] == 2) & ((USER % 2 == 1) | (USER % 8 == 0))
"""Every man clicks, and a quarter of women."""
POLICY = {
    "format": 1,
    "model": {"name": "feed"},
    "ranking": {"user_groups": "sex", "relevant": "click"},
    "limit": [{"criterion": "hit_rate", "max_difference": 0.05}],
}
EVIDENCE_AS_RELEASED = "d6f98deda68091421b166e98bc7559ce786dfd7a24c85a46e4f8d283b978f82c"


def users():
    return Evidence.of(LOG, POLICY, {}).tally


def hit_rates(tally):
    measured, row = tally.find("hit_rate", ["sex"], 0.05)
    return measured.each.value[row].tolist()


def monitor(tmp_path, policy=POLICY):
    return evenhand.Monitor(policy, tmp_path / "feed.db", today=datetime.date(2026, 3, 9))


def add_as_released(tmp_path, monkeypatch, batch):
    with monkeypatch.context() as patched:
        counted = UserTally.of
        patched.setattr(UserTally, "of", lambda *given: counted(*given).as_approved())
        patched.setattr("evenhand.monitor.state.LAYOUT", 0)
        monitor(tmp_path).add(LOG, batch)


def test_an_approval_of_the_same_log_still_counts():
    assert Evidence.of(LOG, POLICY, {}).hashes.evidence == EVIDENCE_AS_RELEASED


def test_a_tally_keeps_its_meaning_through_json():
    assert hit_rates(tally_from_dict(users().to_dict())) == [0.25, 1]


def test_earlier_counts_add_nothing_to_a_sum():
    earlier = users().to_dict()
    earlier["sums"] = {name: sums for name, sums in earlier["sums"].items() if name not in LOGGED_SUMS}
    assert hit_rates(tally_from_dict(earlier) + users()) == [0.25, 1]


def test_earlier_batches_are_left_out_until_they_are_replaced(tmp_path, monkeypatch):
    add_as_released(tmp_path, monkeypatch, "2026-03-01")
    status = monitor(tmp_path).status()
    assert status.recent[0].estimate.value is None
    assert "left out lists with nothing relevant: 2026-03-01" in " ".join(status.notes)

    status = monitor(tmp_path).add(LOG.assign(user=USER + 400), "2026-03-02")
    assert status.recent[0].estimate.value == pytest.approx(0.75)
    assert status.recent[0].n == 400

    status = monitor(tmp_path).add(LOG, "2026-03-01", replace=True)
    assert status.recent[0].n == 800
    assert "left out lists" not in " ".join(status.notes)


def with_table(tmp_path):
    LOG[LOG.click][["user", "item"]].to_csv(tmp_path / "held.csv", index=False)
    return POLICY | {"ranking": {"user_groups": "sex", "relevant": str(tmp_path / "held.csv")}}


def test_a_change_from_a_column_to_a_table_does_not_mix_them(tmp_path):
    monitor(tmp_path).add(LOG, "2026-03-01")
    status = monitor(tmp_path, with_table(tmp_path)).status()
    assert status.recent[0].estimate.value is None
    assert "another kind of relevance" in " ".join(status.notes)


def test_the_monitor_counts_those_left_out_of_every_batch(tmp_path):
    log = LOG.assign(day=np.where(USER < 200, "2026-03-01", "2026-03-02"))
    status = monitor(tmp_path, with_table(tmp_path)).add(log, time="day", period="day")
    assert "150 users have nothing relevant" in str(status)
    assert "From 250 users" in " ".join(str(status).split())
    assert "decision" not in str(monitor(tmp_path, with_table(tmp_path)).explain("2026-03-01", "2026-03-02"))
