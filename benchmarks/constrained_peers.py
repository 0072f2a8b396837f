"""ConstrainedModel's accuracy beside its peers' on Adult: `python benchmarks/constrained_peers.py [splits]`.

Every method boosts 100 trees of 31 leaves. Ours is fitted at several tolerances, and its mean accuracy is read off at
the peer's mean held-out gap.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import header, in_peer, row

ADULT = Path(__file__).parent.parent / "src/evenhand/demo/adult_scores.csv.gz"
TOLERANCES = (0.0, 0.01, 0.02, 0.035, 0.05, 0.08)
COUNTED_LABELS = {"demographic_parity": (0, 1), "false_positive_rate": (0,), "equal_opportunity": (1,)}


def adult(splits):
    """Each split's X, y and sex for training, and then for testing. A peer's environment gets the same rows."""
    data = pd.read_csv(ADULT)
    X = pd.get_dummies(data.drop(columns=["income", "split", "score", "sex"])).to_numpy(float)
    columns = X, (data.income == ">50K").to_numpy(int), (data.sex == "Male").to_numpy(int)
    for seed in range(splits):
        parts = np.split(np.random.RandomState(seed).permutation(len(X)), [int(0.7 * len(X))])
        yield [[column[rows] for column in columns] for rows in parts]


def accuracy_and_gap(decisions, test, constraint):
    _, y, sex = test
    counted = np.isin(y, COUNTED_LABELS[constraint])
    women, men = (decisions[counted & (sex == group)].mean() for group in (0, 1))
    return float(np.mean(decisions == y)), float(abs(men - women))


def mean_over_splits(decide, constraint, splits):
    found = [accuracy_and_gap(decide(train, test[0]), test, constraint) for train, test in adult(splits)]
    return np.mean(found, axis=0).tolist()


def fairgbm(constraint, splits):
    from fairgbm import FairGBMClassifier

    def decide(train, new):
        X, y, sex = train
        kind = {"false_positive_rate": "FPR", "equal_opportunity": "FNR"}[constraint]
        model = FairGBMClassifier(constraint_type=kind, n_estimators=100, random_state=0, n_jobs=1, verbose=-1)
        return model.fit(X, y, constraint_group=sex).predict(new)

    return mean_over_splits(decide, constraint, splits)


def booster():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, random_state=0, n_jobs=1)


def with_evenhand(name, constraint, tolerance, splits):
    from evenhand import mitigate

    model = getattr(mitigate, name)(booster(), constraint, tolerance, confidence=None, favorable="positive")
    return mean_over_splits(lambda train, new: model.fit(*train).predict(new), constraint, splits)


def compare(peer, constraint, found, splits):
    accuracy, gap = found
    path = [with_evenhand("ConstrainedModel", constraint, tolerance, splits) for tolerance in TOLERANCES]
    accuracies, gaps = np.array(sorted(path, key=lambda point: point[1])).T
    ours = np.interp(gap, gaps, accuracies)
    our_gap = np.clip(gap, gaps[0], gaps[-1])
    row(peer, constraint, f"{gap:.4f}", f"{accuracy:.2%}", f"{our_gap:.4f}", f"{ours:.2%}")


def main(splits=10):
    header("Peer", "Constraint", "Its gap", "Its accuracy", "Our gap", "Our accuracy")
    for constraint in ("false_positive_rate", "equal_opportunity"):
        compare("FairGBM", constraint, in_peer("fairgbm", __file__, "fairgbm", constraint, splits), splits)
    found = with_evenhand("ExponentiatedGradient", "demographic_parity", 0.03, splits)
    compare("ExponentiatedGradient", "demographic_parity", found, splits)


if __name__ == "__main__":
    if sys.argv[1:2] == ["fairgbm"]:
        print(json.dumps(fairgbm(sys.argv[2], int(sys.argv[3]))))
    else:
        main(*map(int, sys.argv[1:]))
