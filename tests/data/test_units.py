"""An amount that is written in two units."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError

PAY = {"outcome": "pay", "factors": "grade"}


@pytest.fixture
def staff():
    """Pay depends on the grade alone, and more women are paid by the hour."""
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 1000)
    grade = rng.integers(1, 6, 1000)
    yearly = (30_000 + 10_000 * grade) * rng.lognormal(0, 0.1, 1000)
    hourly = rng.random(1000) < np.where(sex == "f", 0.15, 0.05)
    pay = np.where(hourly, yearly / 2080, yearly)
    return pd.DataFrame({"sex": sex, "grade": grade, "yearly": yearly, "hourly": hourly * 1, "pay": pay})


@pytest.mark.parametrize("kind", ["frame", "csv", "duckdb"])
def test_hourly_rates_among_salaries_are_refused(staff, kind, tmp_path):
    staff.to_csv(tmp_path / "staff.csv", index=False)
    data = {"frame": staff, "csv": tmp_path / "staff.csv", "duckdb": duckdb.from_df(staff)}[kind]
    hourly = staff[staff.hourly == 1]
    with pytest.raises(InputError, match=f"averages {hourly.pay.mean():.3g} in {len(hourly)} rows .* mix units"):
        evenhand.adjusted(data, "sex", **PAY)
    with pytest.raises(InputError, match="mix units"):
        evenhand.audit(data, "sex", score="pay", task="regression")


def test_each_way_out_of_mixed_units_works(staff):
    salaried = evenhand.adjusted(staff, "sex", **PAY, where={"hourly": [0]}).effects[0].adjusted
    assert salaried.low < 0 < salaried.high
    assert evenhand.adjusted(staff, "sex", **PAY, missing={"pay": []}).rows == 1000


def test_a_long_tail_and_a_few_outliers_are_one_unit(staff):
    rng = np.random.default_rng(1)
    for pay in (rng.lognormal(8, 2.5, 1000), np.r_[12.5, 14.0, staff.yearly[2:]], rng.choice([5, 500], 1000)):
        assert evenhand.adjusted(staff.assign(pay=pay), "sex", **PAY).rows == 1000
