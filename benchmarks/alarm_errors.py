"""The monitor's false alarms and delays: `python benchmarks/alarm_errors.py [RUNS]`."""

import sys

from simulations import long_histories, recent_steps
from simulations.alarm_errors import BROKEN, HARDER, STEADY, WITHIN, delays, false_alarms

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print("| 365 batches | Breach | Drift | Either |\n|---|---|---|---|")
    for name, design in (STEADY | HARDER).items():
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *false_alarms(design, runs)), flush=True)
    print("\n| A drift that stops at the limit | False breach |\n|---|---|")
    for name, design in WITHIN.items():
        print(f"| {name} | {false_alarms(design, runs)[0]:.1%} |", flush=True)
    print("\n| Median batches to an alert | Breach | Drift |\n|---|---|---|")
    for name, design in BROKEN.items():
        print("| {} | {:g} | {:g} |".format(name, *delays(design, runs)), flush=True)
    print("\n| The recent figure | Covers the present ratio | `fail` | `pass` |\n|---|---|---|---|")
    for name, design in recent_steps.DESIGNS.items():
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *recent_steps.outcomes(design, 200)), flush=True)
    print("\n| After a year | The whole year fails | The last 28 days fail | The status warns |\n|---|---|---|---|")
    for name, design in long_histories.DESIGNS.items():
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *long_histories.outcomes(design, 200)), flush=True)
