"""How well alerts date a step that comes after 90 steady days."""

import numpy as np
from simulations.onsets import dated_alerts

RUNS = 60
DESIGNS = {
    "50 a group and day, ratio 0.6": {"people": 50, "ratio": 0.6},
    "500, ratio 0.85": {"people": 500, "ratio": 0.85},
    "5,000, ratio 0.72, rates vary by 2 points": {"people": 5000, "ratio": 0.72, "noise": 0.02},
}

if __name__ == "__main__":
    for name, design in DESIGNS.items():
        likeliest, earliest, latest = np.array([one for seed in range(RUNS) for one in dated_alerts(seed, **design)]).T
        covered = np.mean((earliest <= 0) & (latest >= 0))
        print(
            f"{name}: {len(likeliest)} alerts, {covered:.0%} of ranges hold the day, median width "
            f"{np.median(latest - earliest + 1):g} days, mean error {np.abs(likeliest).mean():.1f} days",
            flush=True,
        )
