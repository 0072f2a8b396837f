"""How often intervals hold the truth at an estimated cut-off: `python benchmarks/cut_off_coverage.py [RUNS]`."""

import sys

from simulations.cut_off_coverage import DESIGNS, coverage

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print("| Design | Truth | Ratio | Lowest of eight rates |")
    print("|---|---|---|---|")
    for seed, (name, design) in enumerate(DESIGNS.items()):
        found = coverage(design, runs, seed)
        for truth in ("reported", "population"):
            rates = {
                key[1]: share for key, share in sorted(found.items(), key=lambda item: -item[1]) if key[0] == truth
            }
            ratio = rates.pop("ratio")
            worst = min(rates, key=rates.get)
            print(f"| {name} | {truth} | {ratio:.1%} | {rates[worst]:.1%} ({worst}) |", flush=True)
