"""Mitigators beside their peers: `python benchmarks/mitigate_speed.py`."""

import json
import sys

import numpy as np
from timing import best, header, in_peer, row


def scored(rows, groups):
    rng = np.random.default_rng(0)
    group = rng.integers(0, groups, rows)
    scores = 1 / (1 + np.exp(-rng.normal(group / groups - 0.5, 1.5)))
    return scores, (rng.random(rows) < scores).astype(int), group


def error_parity(groups):
    from error_parity import RelaxedThresholdOptimizer

    scores, y, group = scored(10**6, groups)
    model = RelaxedThresholdOptimizer(predictor=lambda s: s, constraint="equalized_odds", tolerance=0.05)
    return best(lambda: model.fit(scores, y, group=group, y_scores=scores)), float(
        np.mean(model.predict(scores, group=group) == y)
    )


def aif360_reject_option(scores, y, group):
    import pandas as pd
    from aif360.algorithms.postprocessing import RejectOptionClassification
    from aif360.datasets import BinaryLabelDataset

    truth = BinaryLabelDataset(
        df=pd.DataFrame({"g": group, "y": y}), label_names=["y"], protected_attribute_names=["g"]
    )
    predicted = truth.copy()
    predicted.scores = scores[:, None]
    model = RejectOptionClassification([{"g": 0}], [{"g": 1}])
    return best(lambda: model.fit(truth, predicted)), np.mean(model.predict(predicted).labels[:, 0] == y)


def main():
    from fairlearn import reductions
    from simulations.certificates import adult, booster, held_out

    from evenhand import NotCertifiedError, mitigate

    def both(make, data):
        plain = make(None)
        try:
            certified = best(lambda: make(0.95).fit(*data))
        except NotCertifiedError:
            certified = "too few rows"
        return plain, best(lambda: plain.fit(*data)), certified

    header("Job", "Evenhand", "Certified", "Peer", "Lead", "Accuracy, ours and peer's")
    for groups in (2, 8, 60):
        data = scored(10**6, groups)
        model, ours, certified = both(lambda c: mitigate.GroupThresholds(None, "equalized_odds", confidence=c), data)
        peer, accuracy = in_peer("errorparity", __file__, groups) if groups < 60 else ("", np.nan)
        own = np.mean(model.predict(data[0], data[2]) == data[1])
        row(
            f"`GroupThresholds`, 1M rows, {groups} groups; error-parity",
            ours,
            certified,
            peer,
            peer and f"{peer / ours:.1f}x",
            f"{own:.2%}, {accuracy:.2%}".removesuffix(", nan%"),
        )
    data = scored(50_000, 2)
    model, ours, certified = both(lambda c: mitigate.RejectOption(confidence=c, favorable="positive"), data)
    (peer, accuracy), own = aif360_reject_option(*data), np.mean(model.predict(data[0], data[2]) == data[1])
    row(
        "`RejectOption`, 50,000 rows; AIF360",
        ours,
        certified,
        peer,
        f"{peer / ours:.0f}x",
        f"{own:.2%}, {accuracy:.2%}",
    )

    found = {}
    for seed in range(3):
        train, test = adult(seed)
        peer = reductions.ExponentiatedGradient(booster(), reductions.DemographicParity(difference_bound=0.033))
        seconds = best(lambda peer=peer, train=train: peer.fit(*train[:2], sensitive_features=train[2]))
        found.setdefault("peer", []).append((seconds, 0, *held_out(peer.predict(test[0], random_state=0), test)))
        for kind in (mitigate.ExponentiatedGradient, mitigate.BlindThresholds):
            model, *times = both(lambda c, kind=kind: kind(booster(), confidence=c), train)
            found.setdefault(kind.__name__, []).append((*times, *held_out(model.predict(test[0]), test)))
    peer, _, accuracy, gap = np.mean(found.pop("peer"), axis=0).tolist()
    for name, runs in found.items():
        ours, certified, own, own_gap = np.mean(runs, axis=0).tolist()
        row(
            f"`{name}`, Adult, LightGBM; Fairlearn",
            ours,
            certified,
            peer,
            f"{peer / ours:.1f}x",
            f"{own:.2%} at a gap of {own_gap:.3f}, {accuracy:.2%} at {gap:.3f}",
        )


if __name__ == "__main__":
    print(json.dumps(error_parity(int(sys.argv[1])))) if sys.argv[1:] else main()
