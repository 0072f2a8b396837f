"""How often the gate is wrong, and how often it decides: `python benchmarks/gate_errors.py [RUNS]`."""

import sys

from simulations import incumbent_changes
from simulations.gate_errors import AT_THE_LIMIT, US_RATE, even_handed, even_handed_by_interval

EVEN_HANDED_RUNS = 4000

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| True gap at the limit | Wrongly passes | Wrongly fails |\n|---|---|---|")
    for name, design in AT_THE_LIMIT.items():
        shares = design(runs)
        print(f"| {name} | {shares['pass']:.1%} | {shares['fail']:.1%} |", flush=True)
    print("\n| Rate of an even-handed model | Passes four-fifths on 10,000 rows | By two-sided bounds |\n|---|---|---|")
    for rate in (US_RATE, 0.5):
        passes, two_sided = even_handed(EVEN_HANDED_RUNS, rate), even_handed_by_interval(EVEN_HANDED_RUNS, rate)
        print(f"| {rate} | {passes:.1%} | {two_sided:.1%} |", flush=True)
    print("\n| From an incumbent, with a reference | Interval holds the change | Finds a change |\n|---|---|---|")
    for name, change in incumbent_changes.DESIGNS.items():
        held, found = incumbent_changes.outcomes(change, runs)
        print(f"| {name} | {held:.1%} | {found:.1%} |", flush=True)
