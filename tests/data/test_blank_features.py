"""A model that cannot take blanks gets an error that counts them, and a fix that works."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import evenhand
from evenhand.data.columns import Columns
from evenhand.errors import InputError
from evenhand.mitigate.saved_model import apply_model
from evenhand.mitigate.search_files import compare_table, save_model

FEATURES = ["dti", "ltv", "term"]
COUNTS = '"dti" in 7 rows and "ltv" in 1 row'
FIX = {"dti": ["", "N/A"], "ltv": [""]}


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=FEATURES)
    return table.assign(race=rng.choice(["a", "b"], 600), repaid=(rng.normal(table.dti) < 0).astype(int))


@pytest.fixture
def export(loans, tmp_path):
    table = loans.astype({"dti": object})
    table.loc[:4, "dti"] = None
    table.loc[5:6, "dti"] = "N/A"
    table.loc[9, "ltv"] = None
    table.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def search(export, model, **options):
    columns = Columns.for_job("compare", groups="race", label="repaid", **options)
    return compare_table(
        export, columns, model, FEATURES, methods=["reweighing"], drop=[], favorable="positive", n_jobs=1
    )


def test_a_search_counts_the_blanks_and_both_fixes_work(export):
    with pytest.raises(InputError, match=COUNTS) as caught:
        search(export, LogisticRegression())
    assert f"exclude={FIX!r}" in str(caught.value)
    assert search(export, LogisticRegression(), exclude=FIX).candidates
    assert search(export, make_pipeline(SimpleImputer(), LogisticRegression())).candidates


@pytest.mark.parametrize("job", [evenhand.proxies, evenhand.individual])
@pytest.mark.parametrize("is_fitted", [True, False])
def test_a_check_counts_the_blanks_that_stop_a_model_or_a_formula(job, is_fitted, loans, export):
    model = LogisticRegression().fit(loans[FEATURES], loans.repaid) if is_fitted else lambda t: t.dti + t.ltv
    with pytest.raises(InputError, match=COUNTS):
        job(export, groups="race", model=model, features=FEATURES)
    assert job(export, groups="race", model=model, features=FEATURES, exclude=FIX).rows == 592


def test_another_failure_is_not_blamed_on_blanks(export):
    with pytest.raises(InputError, match="did not give one number"):
        evenhand.proxies(export, "race", model=lambda table: table["income"], features=FEATURES)


def test_a_saved_model_counts_the_blanks_of_new_rows(export, tmp_path):
    found = search(export, LogisticRegression(), exclude=FIX)
    save_model("reweighing", found.models["reweighing"], tmp_path / "model.joblib")
    with pytest.raises(InputError, match=f"{COUNTS}. Fill them in"):
        apply_model([export], tmp_path / "model.joblib", tmp_path / "decided.csv")
