"""Whether ConstrainedModel keeps its promise: `python benchmarks/constrained_certificates.py [runs]`."""

import sys

from simulations.constrained_models import Steered, trials
from timing import header, row

MINORITY = (0.05, 0.95)
DESIGNS = {
    "Parity": Steered(8_000, model="lightgbm"),
    "5% minority, deep trees": Steered(20_000, MINORITY, model="deep", tolerance=0.08),
    "5% minority, deep trees, ratio of 0.8, top 75%": Steered(12_000, MINORITY, model="deep", min_ratio=0.8, top=0.75),
    "Equalized odds, XGBoost": Steered(12_000, constraint="equalized_odds", model="xgboost"),
    "Three groups, logistic": Steered(12_000, (1 / 3, 1 / 3, 1 / 3)),
    "Four copies of each person, with ids": Steered(16_000, model="lightgbm", copies=4, ids=True),
    "Survey weights": Steered(8_000, model="lightgbm", weighted=True),
}

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    header("Design", "Rows", "Certified", "Broke the limit", "Mean accuracy")
    for name, design in DESIGNS.items():
        certified, broke, accuracy = trials(design, runs)
        row(name, f"{design.rows:,}", f"{certified:.0%}", f"{broke:.1%}", f"{accuracy:.1%}")
