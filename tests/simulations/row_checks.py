"""Tables of features, and AIF360's consistency on them."""

import numpy as np
import pandas as pd


def table(rows, features, *, mixed=False):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, features)), columns=[f"x{i}" for i in range(features)])
    data["g"] = rng.integers(0, 2, rows)
    data["x0"] += data["g"]
    data["d"] = (data["x0"] + data["x1"] + rng.normal(size=rows) > 0.5).astype(int)
    for name, levels in {"x2": 5, "x3": 12, "x4": 5000}.items() if mixed else ():
        data[name] = pd.Categorical.from_codes(rng.integers(0, levels, rows), [f"value {i}" for i in range(levels)])
    return data


def aif360_consistency(data):
    from aif360.datasets import BinaryLabelDataset
    from aif360.metrics import BinaryLabelDatasetMetric

    dataset = BinaryLabelDataset(df=data, label_names=["d"], protected_attribute_names=["g"])
    return lambda: BinaryLabelDatasetMetric(dataset).consistency()[0]
