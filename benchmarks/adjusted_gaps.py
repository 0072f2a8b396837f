"""Error rates and power of adjusted gaps: python benchmarks/adjusted_gaps.py [coverage|curves|gate] [RUNS]"""

import functools
import sys

from simulations.adjusted_gaps import COVERAGE, CURVES, curved_counts, rates, verdicts_at_the_limit


def coverage(runs: int) -> None:
    print(f"{'Design':38} gap covered  odds covered  gap found  withheld")
    for name, design in COVERAGE.items():
        found = rates(design, runs)
        odds = "" if found.odds_covered is None else f"{found.odds_covered:.1%}"
        print(f"{name:38} {found.covered:11.1%} {odds:>13} {found.reported:10.1%} {found.withheld:9.1%}", flush=True)


def curves(runs: int) -> None:
    print(f"{'Denial on 100,000 people':28} false gap  with straight lines  power at a 1.5% penalty")
    for name in CURVES:
        design = functools.partial(curved_counts, name=name)
        false = rates(design, runs).reported
        straight = rates(functools.partial(design, linear=True), runs // 10).reported
        power = rates(functools.partial(design, penalty=0.015), runs // 10).reported
        print(f"{name:28} {false:9.1%} {straight:20.0%} {power:24.0%}", flush=True)


def gate(runs: int) -> None:
    for sizes in ([1500, 500], [1000, 100]):
        verdicts = verdicts_at_the_limit(sizes, runs)
        print(f"Groups of {sizes} at the limit: {verdicts['pass']:.1%} pass and {verdicts['fail']:.1%} fail")


if __name__ == "__main__":
    wanted = sys.argv[1:2] or ["coverage", "curves", "gate"]
    for part in wanted:
        {"coverage": coverage, "curves": curves, "gate": gate}[part](int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
