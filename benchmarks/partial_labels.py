"""Coverage when only some people have a label: `python benchmarks/partial_labels.py`."""

from simulations.partial_labels import DESIGNS, simulate

if __name__ == "__main__":
    print("| Labelled | People a group | Lowest coverage, rates | Lowest coverage, gaps | TPR gap shown |")
    print("|---|---|---|---|---|")
    for name, groups in DESIGNS.items():
        for size in (300, 1000, 5000, 50_000):
            found = simulate(groups, size, runs=10_000)
            print(f"| {name} | {size:,} | {found.rates:.1%} | {found.gaps:.1%} | {found.shown:.1%} |")
