"""What a higher approval ratio costs on mortgage records: `python benchmarks/constrained_mortgages.py`.

EVENHAND_DATA names the folder that holds hmda_high_priced.csv.gz. Figures are held-out means over five splits.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from constrained_peers import booster
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from timing import header, row

from evenhand.mitigate import ConstrainedModel

APPROVED = 0.75
SETTINGS = {"top": APPROVED, "reference": {"race": "White"}, "favorable": "positive", "pos_label": 0}
MODELS = {
    "Plain": None,
    "`min_ratio=0.81, confidence=None`": ConstrainedModel(booster(), min_ratio=0.81, confidence=None, **SETTINGS),
    "`min_ratio=0.8`, certified": ConstrainedModel(booster(), min_ratio=0.8, **SETTINGS),
}


def ratio_and_auc(model, loans, seed):
    train, test = train_test_split(loans, test_size=0.3, random_state=seed)
    features = loans.columns[4:-1]
    if model is None:
        scores = booster().fit(train[features], train.high_priced).predict_proba(test[features])[:, 0]
        approved = scores >= np.quantile(scores, 1 - APPROVED)
    else:
        scores = model.fit(train[features], train.high_priced, train.race).risk_score(test[features])
        approved = scores >= model.threshold_
    ratio = approved[test.race == "Black"].mean() / approved[test.race == "White"].mean()
    return ratio, roc_auc_score(test.high_priced, -scores)


if __name__ == "__main__":
    loans = pd.read_csv(Path(os.environ["EVENHAND_DATA"]) / "hmda_high_priced.csv.gz")
    loans = loans[loans.race.isin(["Black", "White"])]
    header("Model", "Black to White ratio", "Lowest", "AUC")
    for name, model in MODELS.items():
        ratios, aucs = np.array([ratio_and_auc(model, loans, seed) for seed in range(5)]).T
        row(name, f"{ratios.mean():.3f}", f"{ratios.min():.3f}", f"{aucs.mean():.3f}")
