"""Passes where the group is unknown more often with one decision: `python benchmarks/unknown_groups.py`."""

from simulations.unknown_groups import DESIGNS, simulate

if __name__ == "__main__":
    print("| Design | People | True ratio | Met, ignoring the unknown | Met in an audit | Passed by the gate |")
    print("|---|---|---|---|---|---|")
    for name, design in DESIGNS.items():
        for people in (3000, 30_000):
            for ratio in (0.79, 0.9, 1.0):
                met = simulate(design, ratio, people, runs=200)
                print(f"| {name} | {people:,} | {ratio} | {met.ignoring:.1%} | {met.audit:.1%} | {met.gate:.1%} |")
