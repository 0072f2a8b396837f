"""Proxies, individual and counterfactual fairness at size: `python benchmarks/row_checks.py`."""

import sys

from simulations.row_checks import aif360_consistency, table
from timing import best, header, process, row

import evenhand

JOBS = {
    "proxies": lambda data: evenhand.proxies(data, "g", decision="d"),
    "individual": lambda data: evenhand.individual(data, groups="g", decision="d", lipschitz=0.5),
    "counterfactual": lambda data: evenhand.counterfactual(
        data, "g", graph=["g -> x0 -> x1", "g -> x2"], model=lambda t: t.x0 + t.x1 + (t.x2 == "value 1")
    ),
}

if __name__ == "__main__" and sys.argv[1:]:
    JOBS[sys.argv[1]](table(10**6, 20, mixed=True))
elif __name__ == "__main__":
    header("Consistency at 50,000 rows", "Evenhand", "AIF360", "Lead")
    for features in (4, 12):
        data = table(50_000, features)
        ours, peer = (
            best(lambda data=data: evenhand.individual(data, decision="d", scale=False)),
            best(aif360_consistency(data)),
        )
        row(f"{features + 1} features", ours, peer, f"{peer / ours:.1f}x")
    print()
    header("1M rows, 20 features", "Whole process", "Peak memory")
    for name in JOBS:
        seconds, memory = process([sys.executable, __file__, name], 1)
        row(f"`{name}`", seconds, f"{memory:,.0f} MB")
