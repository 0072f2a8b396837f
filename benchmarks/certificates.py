"""Whether mitigators keep their promises: `python benchmarks/certificates.py`."""

from simulations.certificates import ESTIMATORS, adversarial, on_adult, trials

if __name__ == "__main__":
    print(
        "| Estimator | Constraint | Groups | Rows | Certified | Broke the tolerance | Lowest accuracy |\n"
        + "|---" * 7
        + "|"
    )
    for kind in ESTIMATORS:
        for constraint, groups, rows in (
            ("demographic_parity", 2, 10_000),
            ("demographic_parity", 2, 40_000),
            ("equalized_odds", 3, 150_000),
        ):
            certified, broke, accuracy = trials(kind, constraint, rows, 200 if groups == 2 else 40, groups=groups)
            print(
                f"| `{kind.__name__}` | {constraint} | {groups} | {rows:,} | {certified:.0%} | {broke:.1%} | "
                f"{accuracy:.1%} |",
                flush=True,
            )
    for kind in ESTIMATORS[:2]:
        print(
            "{}: {} of 20 Adult splits certify, at a mean cost of {:.2%}".format(kind.__name__, *on_adult(kind)),
            flush=True,
        )
    accuracy, gap = adversarial().T
    print(f"Adversarial, ten seeds: accuracy from {accuracy.min():.3f}, gap {gap.min():.3f} to {gap.max():.3f}")
