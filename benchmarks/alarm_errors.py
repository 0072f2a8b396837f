"""The monitor's false alarms and delays: `python benchmarks/alarm_errors.py`."""

from simulations.alarm_errors import delays, false_alarms

if __name__ == "__main__":
    print("| 365 batches, ratio exactly 0.80 | Breach | Any alert |\n|---|---|---|")
    for name, rates, sizes in (
        ("2,000 at 0.6 and 500 at 0.48", [0.6, 0.48], [2000, 500]),
        ("Five groups of each", [0.6, 0.48] * 5, [2000, 500] * 5),
        ("40 at 0.05 and 10 at 0.04", [0.05, 0.04], [40, 10]),
    ):
        print("| {} | {:.1%} | {:.1%} |".format(name, *false_alarms(rates, sizes, 500)), flush=True)
    print(f"\nMedian delay in batches: {delays(500)}")
