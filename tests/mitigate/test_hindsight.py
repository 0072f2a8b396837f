"""Features that are known only after approval."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from evenhand import InputError
from evenhand.mitigate import GroupThresholds, Reweighing, compare


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table, lambda X: pd.DataFrame(X).to_numpy()])
def test_no_fit_reads_a_price_that_the_denied_lack(container):
    rng = np.random.default_rng(0)
    merit = rng.normal(size=3000)
    X = container({"merit": merit, "rate": np.where(merit > 0, 7 - merit, np.nan)})
    y = np.where(merit > 0, rng.integers(2, size=3000), np.nan)
    groups = rng.choice(["a", "b"], 3000)
    model = HistGradientBoostingClassifier(max_iter=2)
    for fit in (Reweighing(model).fit, GroupThresholds(model).fit, lambda *rows: compare(model, *rows)):
        with pytest.raises(InputError, match=r'"(rate|column 1)" is blank in 100% of the rows with no outcome'):
            fit(X, y, groups)
