"""Certificates and searches where only approved applicants have an outcome: `python benchmarks/booked_loans.py`."""

from simulations.booked_loans import METHODS, search_coverage, trials

if __name__ == "__main__":
    print("| Estimator | Certified | Broke the limit | Accuracy | With every label | Broke it, if fitted on booked |")
    print("|---|---|---|---|---|---|")
    for method in METHODS:
        booked = trials(method, "booked", runs=200)
        full, dropped = (trials(method, labels, runs=20) for labels in ("all", "dropped"))
        figures = f"{booked.certified:.0%} | {booked.broke:.1%} | {booked.accuracy:.1%} | {full.accuracy:.1%}"
        print(f"| {method} | {figures} | {20 * dropped.broke:.0f} of {20 * dropped.certified:.0f} |", flush=True)
    for labels in ("booked", "dropped"):
        gap, share = search_coverage(labels, runs=400)
        print(f"With labels {labels}, a search covers the baseline's gap in {gap:.1%}, and its share in {share:.1%}.")
