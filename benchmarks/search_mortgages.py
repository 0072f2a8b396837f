"""The search in docs/search.md, over five seeds and with every race: `python benchmarks/search_mortgages.py`.

EVENHAND_DATA names the folder that holds hmda_high_priced.csv.gz. Every figure is of held-out rows.
"""

import os
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier
from timing import header, row

from evenhand.mitigate import compare


def search(loans, seed):
    return compare(
        LGBMClassifier(verbose=-1),
        loans.drop(columns=["race", "ethnicity", "sex", "age_group", "high_priced"]),
        loans.high_priced,
        loans.race,
        pos_label=0,
        favorable="positive",
        reference={"race": "White"},
        top=0.75,
        min_ratios=[0.78, 0.8, 0.82],
        drop="each",
        attribute_use="in training only",
        confidence=None,
        random_state=seed,
    )


def print_rows(title, found):
    """The baseline, the choice and the best dropped feature."""
    for candidate in found.candidates:
        if candidate is found.candidates[0] or candidate.name in (found.choice.name, found.choice.best_dropped):
            ratio = candidate.ratio
            lost = found.candidates[0].auc.value - candidate.auc.value
            row(
                f"{title}, {found.test_rows:,} rows",
                candidate.name,
                f"{ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})",
                f"{candidate.auc.value:.3f}",
                f"{lost:.3f}",
                f"{candidate.bad_rate.value:.1%}",
                f"{candidate.selected.value:.1%}",
            )


if __name__ == "__main__":
    everyone = pd.read_csv(Path(os.environ["EVENHAND_DATA"]) / "hmda_high_priced.csv.gz")
    header("Search", "Candidate", "Lowest ratio", "AUC", "AUC lost", "Bad rate", "Approved")
    for seed in range(5):
        print_rows(f"Seed {seed}", search(everyone[everyone.race.isin(["Black", "White"])], seed))
    print_rows("Every race", search(everyone[everyone.race.notna()], 0))
