"""Error rates when rows share ids, and with heavy tails: `python benchmarks/cluster_coverage.py [runs]`.

Rates get `runs` samples of each design, whole audits two thirds as many, and the slowest checks a fifteenth.
"""

import itertools
import os
import sys

import numpy as np
from simulations import cluster_coverage as simulated
from simulations.heavy_tails import error_coverage, income_errors, normal_errors_bounded


def rates(runs):
    correlations = [(0, False), (0.1, True), (0.5, False), (1, False)]
    grid = itertools.product([0.02, 0.2, 0.5], correlations, [1, 30, "1 to 30", "lopsided"], [False, True])
    designs = [simulated.Design(rate, rho, rows, across, alike) for rate, (rho, alike), rows, across in grid]
    designs += [simulated.Design(0.3, rho, "1 to 30", weighted=True) for rho in (0, 0.5, 1)]
    designs += [simulated.Design(0.3, 0.9, rows, across=True, gap=0.1) for rows in (1, 30)]
    found = [simulated.rate_errors(design, runs) for design in designs]
    print(f"| Interval, in {len(designs)} designs | Lowest coverage | Median |\n|---|---|---|")
    for name in ("rate", "difference", "ratio", "largest gap"):
        covered = [one[name] for one in found]
        print(f"| {name} | {min(covered):.1%} | {np.median(covered):.1%} |")
    false_gaps = [one["established"] for one, design in zip(found, designs, strict=True) if not design.gap]
    print(f"A false gap is established in at most {max(false_gaps):.1%}", flush=True)


def other_measures(runs):
    print(f"A 3-point penalty in 200 paired CVs is found in {simulated.penalty_found(2 * runs):.1%}")
    for across in (False, True):
        found = simulated.measure_coverage(100, 10 * runs, 0.7, across=across)
        lowest = ", ".join(f"`{name}` {found[name]:.1%}" for name in sorted(found, key=found.get)[:3])
        print(f"across={across}: {len(found)} estimates, median {np.median(list(found.values())):.1%}, lowest {lowest}")
        print(f"  false alarms: {simulated.false_alarms(200, 10 * runs, 0.7, across=across)}", flush=True)
    print(f"metrics= covers {simulated.own_metric_coverage(100, runs, 0.7):.1%}")
    print(f"Changes in a rate and a gap cover {simulated.change_coverage(10 * runs, 0.5)}")
    print(
        f"The test of two rates wrongly rejects {simulated.z_rejections(simulated.Design(0.3, 0.5, 30), 10 * runs):.1%}"
    )
    print(f"scan: false alarms {simulated.scan_rate(500, runs, planted=False):.1%}")
    print(f"scan: power {simulated.scan_rate(30_000, runs // 4, planted=True, rows=3):.0%}", flush=True)


def incomes(folder, runs):
    races = income_errors(f"{folder}/acs_2024.csv.gz")
    designs = [(races, 10, 2000), (races, 1000, 2000), (races[:2], 1000, 0), (races, 30, 0)]
    designs += [(races[-2:], size, 0) for size in (10, 30, 100, 1000)]
    for groups, size, others in designs:
        found = error_coverage(groups, size, others, runs)
        lowest = ", ".join(f"`{name}` {covered.min():.1%}" for name, covered in found.items())
        print(f"Incomes, {len(groups)} groups of {size} and {others} others: {lowest}")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    rates(runs)
    other_measures(runs // 15)
    print(f"Normal errors, 2 groups of 100: squared error has an upper bound in {normal_errors_bounded(runs):.1%}")
    if folder := os.environ.get("EVENHAND_DATA"):
        incomes(folder, runs)
