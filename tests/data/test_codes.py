"""Numbers that name branches or products are categories, never amounts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import evenhand
from evenhand.data.codes import is_named_as_a_code
from evenhand.data.columns import Columns
from evenhand.errors import InputError
from evenhand.mitigate.search_files import compare_table

PRICE = {"groups": "race", "outcome": "rate", "reference": {"race": "w"}}


def loans(column="Branch Code"):
    """Each branch has its own price and its own customers. Race changes nothing within one."""
    rng = np.random.default_rng(0)
    codes, markup = rng.choice(np.arange(1000, 9000), 40, replace=False), rng.random(40)
    branch = rng.integers(0, 40, 2000)
    race = np.where(rng.random(2000) < 0.1 + 0.8 * markup[branch], "b", "w")
    rate = 6 + markup[branch] + rng.normal(0, 0.1, 2000)
    return pd.DataFrame({column: codes[branch], "race": race, "rate": rate, "cheap": rate < 6.5})


def gap_within_branches(table, column):
    design = pd.get_dummies(table[column]).assign(b=table.race == "b").to_numpy(float)
    return np.linalg.lstsq(design, table.rate)[0][-1]


@pytest.mark.parametrize("name", ["Branch", "ZIP", "property_zip", "Census Tract", "JobCode", "product_id", "Store #"])
def test_names_of_codes(name):
    assert is_named_as_a_code(name)


@pytest.mark.parametrize("name", ["paid", "Income by ZIP code", "branch_age", "Years at job", "tract_income", "FICO"])
def test_names_of_amounts(name):
    assert not is_named_as_a_code(name)


def test_a_factor_named_as_a_code_is_a_category():
    table = loans()
    found = evenhand.adjusted(table, factors="Branch Code", **PRICE)
    assert found.effects[0].adjusted.value == pytest.approx(gap_within_branches(table, "Branch Code"), abs=0.005)
    assert any("named as a code" in note for note in found.notes)


def test_a_code_under_another_name_is_refused_until_it_is_explained():
    table = loans("BR")
    with pytest.raises(InputError, match="--categorical BR"):
        evenhand.adjusted(table, factors="BR", **PRICE)
    found = evenhand.adjusted(table, factors="BR", categorical="BR", **PRICE)
    assert found.effects[0].adjusted.value == pytest.approx(gap_within_branches(table, "BR"), abs=0.005)


@pytest.mark.parametrize("name", ["BR", "Branch Code"])
@pytest.mark.parametrize("setting", ["missing", "linear"])
def test_the_user_may_say_that_it_is_an_amount(name, setting):
    stated = {"missing": {name: []}} if setting == "missing" else {"linear": [name]}
    assert evenhand.adjusted(loans(name), factors=name, **PRICE, **stated).effects[0].adjusted.value > 0.1


def test_a_steep_curve_is_no_code():
    table = loans("BR").assign(rate=lambda table: table.rate / 100 + np.sin(table.BR / 1500))
    evenhand.adjusted(table, factors="BR", **PRICE)


def test_matches_are_from_the_same_branch(tmp_path):
    options = {"decision": "cheap", "favorable": "positive", "reference": {"race": "w"}, "factors": "Branch Code"}
    evenhand.matched_files(loans(), "race", out=tmp_path / "pairs.csv", **options)
    pairs = pd.read_csv(tmp_path / "pairs.csv").dropna(subset="match")
    assert len(pairs)
    assert (pairs["Branch Code (turned down)"] == pairs["Branch Code (accepted)"]).all()


def test_a_scan_names_branches_and_not_ranges():
    options = {"decision": "cheap", "features": "Branch Code", "metric": "selection_rate", "min_size": 20}
    found = evenhand.scan(loans(), **options)
    assert found.subgroups == evenhand.scan(loans(), categorical="Branch Code", **options).subgroups


def test_a_model_keeps_its_numbers_while_proxies_see_categories():
    table = loans()
    model = LinearRegression().fit(table[["Branch Code"]], table.rate)
    stated = evenhand.proxies(table, "race", features="Branch Code", categorical="Branch Code")
    assert evenhand.proxies(table, "race", features="Branch Code").proxies == stated.proxies
    assert evenhand.proxies(table, "race", model=model).proxies == stated.proxies


def test_a_search_says_that_its_model_took_a_code_as_an_amount():
    columns = Columns.for_job("compare", groups="race", label="cheap")
    settings = {"methods": ["reweighing"], "drop": [], "favorable": "positive", "top": 0.5, "n_jobs": 1}
    found = compare_table(loans(), columns, LogisticRegression(), ["Branch Code"], **settings)
    assert any('--categorical "Branch Code"' in note for note in found.notes)
