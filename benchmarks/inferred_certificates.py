"""ConstrainedModel on probabilities, judged on the true groups: `python benchmarks/inferred_certificates.py [runs]`."""

import sys

from simulations.inferred_models import Inferred, trials
from timing import header, row

DESIGNS = {
    "The group": Inferred(12_000, by_group=1.2),
    "The address": Inferred(12_000, by_address=1.0),
    "The group; difference of 0.08, logistic": Inferred(
        12_000, by_group=1.2, model="logistic", min_ratio=None, tolerance=0.08
    ),
    "The group; equal opportunity, ratio of 0.9": Inferred(
        20_000, by_group=1.2, constraint="equal_opportunity", min_ratio=0.9
    ),
    "The group; deep trees": Inferred(12_000, by_group=1.2, model="deep"),
    "The group; XGBoost": Inferred(12_000, by_group=1.2, model="xgboost"),
    "The group; three rows a person": Inferred(24_000, by_group=1.2, copies=3),
    "Both": Inferred(12_000, by_group=0.8, by_address=0.5),
    "The group, and the address is a feature": Inferred(12_000, by_group=1.2, reads_address=True),
}

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 60
    header("Features go with", "Rows", "Runs", "Certified", "Broke the limit", "Mean true ratio or difference")
    for name, design in DESIGNS.items():
        own_runs = runs // 5 if design.model == "deep" else runs
        certified, broke, truth = trials(design, own_runs)
        row(name, f"{design.rows:,}", str(own_runs), f"{certified:.0%}", f"{broke:.0%}", f"{truth:.3f}")
