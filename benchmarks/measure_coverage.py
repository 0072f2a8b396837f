"""Error rates of the intervals and tests beyond plain rates: `python benchmarks/measure_coverage.py`.

The truth is the same statistic on two million people from the same population.
"""

import numpy as np
from simulations.measure_coverage import coverage, custom_coverage, rejections, scan_rate

if __name__ == "__main__":
    print("| People a group | Estimates | Median coverage | Lowest three |\n|---|---|---|---|")
    for n, weighted in ((50, False), (300, False), (3000, False), (300, True)):
        found = coverage(n, 1000, weighted=weighted)
        lowest = ", ".join(f"`{name}` {found[name]:.1%}" for name in sorted(found, key=found.get)[:3])
        print(
            f"| {n}{', weighted' * weighted} | {len(found)} | {np.median(list(found.values())):.1%} | {lowest} |",
            flush=True,
        )
    for n, weighted in ((50, False), (300, False), (3000, False), (300, True)):
        false, power = (
            rejections(n, runs, calibrated=c, weighted=weighted) for c, runs in ((True, 2000), (False, 200))
        )
        print(
            f"n={n}{' weighted' * weighted}: calibration and equal-outcome tests: false alarms {false}, power {power}",
            flush=True,
        )
    for n in (50, 500):
        print(f"metrics= at n={n}: {custom_coverage(n, 500)}", flush=True)
    print(
        f"scan: false alarms {scan_rate(5000, 300, planted=False):.1%}, power {scan_rate(50_000, 50, planted=True):.0%}"
    )
