"""How often the gate is wrong, and how often it decides: `python benchmarks/gate_errors.py [RUNS]`."""

import sys

from simulations.gate_errors import AT_THE_LIMIT, US_RATE, even_handed

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| True gap at the limit | Wrongly passes | Wrongly fails |\n|---|---|---|")
    for name, design in AT_THE_LIMIT.items():
        shares = design(runs)
        print(f"| {name} | {shares['pass']:.1%} | {shares['fail']:.1%} |", flush=True)
    print("\n| Rate of an even-handed model | Passes four-fifths on 10,000 rows |\n|---|---|")
    for rate in (US_RATE, 0.5):
        print(f"| {rate} | {even_handed(runs, rate):.1%} |", flush=True)
