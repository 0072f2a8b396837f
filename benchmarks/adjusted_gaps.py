"""Coverage, false gaps and power of `evenhand.adjusted`: python benchmarks/adjusted_gaps.py [coverage|curves] [RUNS]"""

import functools
import sys

from simulations.adjusted_gaps import COVERAGE, CURVES, curved, rates


def coverage(runs: int) -> None:
    print(f"{'Design':38} gap covered  odds covered  gap found  withheld")
    for name, design in COVERAGE.items():
        found = rates(design, runs)
        odds = "" if found.odds_covered is None else f"{found.odds_covered:.1%}"
        print(f"{name:38} {found.covered:11.1%} {odds:>13} {found.reported:10.1%} {found.withheld:9.1%}", flush=True)


def curves(runs: int) -> None:
    print(f"{'Denial on 100,000 rows':28} false gap  with straight lines  power at a 1.5% penalty")
    for name in CURVES:
        design = functools.partial(curved, name=name)
        false = rates(design, runs).reported
        straight = rates(functools.partial(design, linear=True), runs // 10).reported
        power = rates(functools.partial(design, penalty=0.015), runs // 10).reported
        print(f"{name:28} {false:9.1%} {straight:20.0%} {power:24.0%}", flush=True)


if __name__ == "__main__":
    wanted = sys.argv[1:2] or ["coverage", "curves"]
    for part in wanted:
        {"coverage": coverage, "curves": curves}[part](int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
