"""A mitigator that uses the attribute only in training decides without it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from evenhand import InputError, mitigate

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=600), "sex": rng.choice(["f", "m"], 600), "z": rng.normal(size=600)})
Y = (X.x + X.z + rng.normal(size=600) > 0).astype(int)


@pytest.mark.parametrize("name", ["ConstrainedModel", "ExponentiatedGradient", "BlindThresholds", "Reweighing"])
def test_decisions_are_the_same_without_the_attribute(name):
    options = {} if name == "Reweighing" else {"confidence": None, "tolerance": 0.2}
    fair = getattr(mitigate, name)(LogisticRegression(), groups="sex", **options).fit(X, Y)
    assert (fair.predict(X[["x", "z"]]) == fair.predict(X)).all()
    with pytest.raises((InputError, ValueError)):
        fair.predict(X[["z", "x"]])


def test_cut_offs_by_group_still_need_the_attribute():
    fair = mitigate.GroupThresholds(LogisticRegression(), groups="sex", confidence=None).fit(X, Y)
    with pytest.raises(InputError, match="sex"):
        fair.predict(X[["x", "z"]])
