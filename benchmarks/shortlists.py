"""Intervals and findings when each job selects its own best scores: `python benchmarks/shortlists.py [RUNS]`."""

import sys

from simulations.shortlists import DESIGNS, simulate

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print("| Design | Ratio covered | Lower of two rates | Gap found | False finding |")
    print("|---|---|---|---|---|")
    for seed, (name, design) in enumerate(DESIGNS.items()):
        found, without_a_gap = simulate(design, runs, seed), simulate(design._replace(shift=0), runs, seed)
        shares = " | ".join(f"{share:.1%}" for share in (*found, without_a_gap.findings))
        print(f"| {name} | {shares} |", flush=True)
