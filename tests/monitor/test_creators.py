"""A group of creators that is no longer shown."""

import datetime

import numpy as np
import pandas as pd
import pytest

from evenhand import Monitor


@pytest.fixture
def monitor(tmp_path):
    pd.DataFrame({"item": range(20), "tier": ["head"] * 10 + ["tail"] * 10}).to_csv(tmp_path / "items.csv", index=False)
    ranking = {"items": str(tmp_path / "items.csv"), "item_groups": "tier", "k": 10}
    limit = {"criterion": "exposure_ratio", "min_value": 0.01}
    policy = {"format": 1, "model": {"name": "feed"}, "ranking": ranking, "limit": [limit]}
    return Monitor(policy, tmp_path / "store.db", today=datetime.date(2027, 1, 20))


def day_of(day, users, chance):
    """Lists of ten. With some chance, a user's whole list is from the tail."""
    sees_tail = np.random.default_rng(day).random(users) < chance
    items = np.arange(10) + 10 * sees_tail[:, None]
    return pd.DataFrame(
        {"user": np.repeat(range(users), 10) + 1000 * day, "item": items.ravel(), "rank": np.tile(range(1, 11), users)}
    )


def vanished(status):
    return [(alert.values, alert.batch) for alert in status.alerts if alert.kind == "vanished_group"]


def test_it_alerts_on_the_first_day_and_recovers_on_return(monitor):
    for day in (1, 2, 3):
        assert not vanished(monitor.add(day_of(day, 300, 0.15), f"2027-01-0{day}"))
    assert vanished(monitor.add(day_of(4, 300, 0), "2027-01-04")) == [(("tail",), "2027-01-04")]
    assert not vanished(monitor.add(day_of(5, 300, 0.15), "2027-01-05"))


def test_the_many_impressions_of_a_few_users_are_not_missed(monitor):
    """Thirty impressions are expected a day, but of three users, who are often absent by chance."""
    for day in range(1, 10):
        log = day_of(day, 100, 0.03 if day < 8 else 0)
        assert not vanished(monitor.add(log, f"2027-01-{day:02}"))


def test_the_dashboard_explains_an_exposure_ratio(monitor):
    monitor.add(day_of(1, 300, 0.15), "2027-01-01")
    page = monitor.report().to_html()
    assert "over its share of the catalogue" in page
    assert "rate divided by" not in page
