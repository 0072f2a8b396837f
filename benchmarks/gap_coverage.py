"""How often gap intervals hold the truth, and how wide they are: `python benchmarks/gap_coverage.py`."""

import itertools

import numpy as np
from simulations.gap_coverage import RATES, SIZES, WEIGHTS, coverage, power, width_against_newcombe

if __name__ == "__main__":
    print("| Weights | Groups | Designs | Lowest coverage, difference | Lowest coverage, ratio | Worst design |")
    print("|---|---|---|---|---|---|")
    for (name, weights), k in itertools.product(WEIGHTS.items(), (2, 10, 60)):
        found = {
            f"sizes {s}; rates {r}": coverage(SIZES[s](k), RATES[r](k), weights, seed=seed)
            for seed, (s, r) in enumerate(itertools.product(SIZES, RATES))
        }
        lowest = np.min(list(found.values()), axis=0)
        worst = min(found, key=lambda design: min(found[design]))
        print(f"| {name} | {k} | {len(found)} | {lowest[0]:.1%} | {lowest[1]:.1%} | {worst} |")
    pairs = [(0.03, 0.03), (0.03, 0.1), (0.03, 0.6), (0.3, 0.4), (0.6, 0.3)]
    widest = max(width_against_newcombe(n, *pair) for n in (200, 1000, 5000) for pair in pairs)
    print(f"\nWidest against Newcombe: {widest:.3f}x. Power: {power():.1%}.")
