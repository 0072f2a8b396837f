"""Whether mitigators keep their promises: `python benchmarks/certificates.py`."""

from simulations.certificates import ESTIMATORS, Design, adversarial, on_adult, trials

MINORITY = (0.85, 0.15)
FOR_ALL = {
    "Parity": Design(5_000),
    "Parity, 15% minority": Design(10_000, MINORITY),
    "Parity, many rows": Design(40_000),
    "Equalized odds": Design(20_000, constraint="equalized_odds"),
}
FOR_GROUP_THRESHOLDS = {
    "Four copies of each person": Design(20_000, copies=4, ids=True),
    "Extra trees": Design(5_000, model="trees"),
    "Scores in deciles, with ids": Design(5_000, model="deciles", ids=True),
    "Scores in deciles, without ids": Design(10_000, model="deciles"),
    "Survey weights": Design(6_000, weighted=True),
    "Three groups": Design(12_000, (1 / 3, 1 / 3, 1 / 3)),
    "Ratio of 0.8": Design(2_000, min_ratio=0.8),
    "Equal opportunity": Design(10_000, constraint="equal_opportunity"),
}


def print_row(kind, name, design, runs):
    certified, broke, accuracy = trials(kind, design, runs)
    figures = f"{certified:.0%} | {broke:.1%} | {accuracy:.1%}"
    print(f"| `{kind.__name__}` | {name} | {design.rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    print("| Estimator | Design | Rows | Certified | Broke the limit | Mean accuracy |")
    print("|---|---|---|---|---|---|")
    for kind in ESTIMATORS:
        for name, design in FOR_ALL.items():
            print_row(kind, name, design, runs=200)
    for name, design in FOR_GROUP_THRESHOLDS.items():
        print_row(ESTIMATORS[0], name, design, runs=200)
    for kind in ESTIMATORS[:2]:
        splits, cost = on_adult(kind)
        print(f"{kind.__name__}: {splits} of 20 Adult splits certify, at a mean cost of {cost:.2%}", flush=True)
    accuracy, gap = adversarial().T
    print(f"Adversarial, ten seeds: accuracy from {accuracy.min():.3f}, gap {gap.min():.3f} to {gap.max():.3f}")
