"""A column must have the same unit in every file and sheet."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError
from evenhand.mitigate import ThresholdRule
from evenhand.mitigate.applying import apply_rule

READ = {"groups": "race", "decision": "approved"}
JOBS = {
    "adjusted": lambda data, **more: evenhand.adjusted(data, factors="x", **READ, **more),
    "match": lambda data, **more: evenhand.matched_files(
        data, factors="x", favorable="positive", reference={"race": "a"}, **READ, **more
    ),
    "proxies": lambda data, **more: evenhand.proxies(data, features="x", **READ, **more),
    "score": lambda data, **more: evenhand.audit(data, "race", score="x", threshold=36, **more),
    "bins": lambda data, **more: evenhand.audit(data, "x", decision="approved", bins={"x": [36]}, **more),
    "outcome": lambda data, **more: evenhand.adjusted(data, "race", outcome="x", factors="approved", **more),
}


def region(seed, times=1.0, size=300):
    rng = np.random.default_rng(seed)
    columns = {"key": seed * size + np.arange(size), "race": rng.choice(["a", "b"], size)}
    return pd.DataFrame(columns).assign(approved=rng.integers(0, 2, size), x=rng.lognormal(3.6, 0.6, size) * times)


def files(folder, *tables, suffix="csv"):
    paths = [folder / f"{name}.{suffix}" for name in ("east", "west", "north")[: len(tables)]]
    for path, table in zip(paths, tables, strict=True):
        getattr(table, f"to_{suffix}")(path, index=False)
    return paths


@pytest.mark.parametrize("job", JOBS)
def test_every_use_of_numbers_refuses_monthly_beside_yearly(job, tmp_path):
    paths = files(tmp_path, region(0), region(1, 12))
    with pytest.raises(InputError, match=r'"east\.csv".*"west\.csv".*monthly and yearly'):
        JOBS[job](paths)
    JOBS[job](paths, missing={"x": []})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("times", "units"), [(0.01, "percentages"), (1000, "thousands"), (2080, "hourly")])
def test_the_error_names_the_file_its_median_and_the_units(times, units, suffix, tmp_path):
    odd = region(2, times, size=301)
    paths = files(tmp_path, region(0, size=400), region(1), odd, suffix=suffix)
    median = f"{odd.x.median():,.0f}" if times > 1 else f"{odd.x.median():.3g}"
    with pytest.raises(InputError, match=f'{median} in "north.{suffix}".*{units}'):
        JOBS["adjusted"](paths)


def test_sheets_are_compared_too(tmp_path):
    with pd.ExcelWriter(tmp_path / "loans.xlsx") as book:
        region(0).to_excel(book, sheet_name="East", index=False)
        region(1, 0.01).to_excel(book, sheet_name="West", index=False)
    with pytest.raises(InputError, match='sheet "West"'):
        JOBS["adjusted"](tmp_path / "loans.xlsx", sheet=["East", "West"])


def test_money_is_compared_through_a_join_and_a_condition(tmp_path):
    tables = [region(0), region(1, 1000)]
    paths = files(tmp_path, *(table.assign(x=table.x.map("${:,.2f}".format)).drop(columns="race") for table in tables))
    pd.concat(tables)[["key", "race"]].to_csv(tmp_path / "races.csv", index=False)
    with pytest.raises(InputError, match="thousands"):
        JOBS["adjusted"](paths, join=tmp_path / "races.csv", on="key", exclude={"key": 3})


def test_regions_may_differ(tmp_path):
    JOBS["adjusted"](files(tmp_path, region(0), region(1, 3)))


def test_a_code_for_not_known_is_no_unit(tmp_path):
    coded = region(1).assign(x=lambda table: table.x.mask(table.index < 200, np.resize([3000, 3600, 4400], 300)))
    JOBS["adjusted"](files(tmp_path, region(0), coded), missing={"x": [3000, 3600, 4400]})


def test_chances_may_be_small_in_one_file(tmp_path):
    evenhand.audit(files(tmp_path, region(0, 0.002), region(1, 0.0002)), "race", score="x", threshold=0.01)


def test_a_rule_is_not_applied_to_scores_in_two_units(tmp_path):
    rule = ThresholdRule([{"race": "a"}, {"race": "b"}], [((36.0, 1.0),), ((40.0, 1.0),)])
    with pytest.raises(InputError, match="two units"):
        apply_rule(files(tmp_path, region(0), region(1, 0.01)), rule, tmp_path / "decided.csv", score="x")
