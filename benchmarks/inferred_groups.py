"""The gate and the monitor on groups that are known as probabilities: `python benchmarks/inferred_groups.py [RUNS]`."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulations.inferred_groups import Town, first_alerts, gate_verdicts

RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
FIVE_GROUPS = (0.6, 0.13, 0.18, 0.06, 0.03)
DESIGNS = {
    "0.77, by the group": Town.of(driver="group"),
    "0.77, by the address": Town.of(driver="address"),
    "0.77, by both": Town.of(driver="both"),
    "0.77, by the group, five groups": Town.of(FIVE_GROUPS, driver="group"),
    "0.77, by the address, five groups": Town.of(FIVE_GROUPS, driver="address"),
    "0.77, by the group, with the address favouring it": Town.of(driver="group", rate=0.5, opposed=0.3),
    "0.80, by the group": Town.of(ratio=0.8),
    "0.50, by the group": Town.of(ratio=0.5),
    "Even-handed": Town.of(ratio=1),
    "Even-handed, five groups": Town.of(FIVE_GROUPS, ratio=1),
}

print("| True ratio | People | Passes | Fails | Weighting alone passes | Regression alone passes |")
for name, town in DESIGNS.items():
    for people in (1000, 20_000):
        shares = " | ".join(f"{share:.1%}" for share in gate_verdicts(town, people, RUNS).values())
        print(f"| {name} | {people:,} | {shares} |", flush=True)

rng = np.random.default_rng(0)
histories = max(RUNS // 20, 1)
HISTORIES = {
    "0.80 throughout, by the group": [Town.of(ratio=0.8)] * 40,
    "0.80 throughout, by the address": [Town.of(ratio=0.8, driver="address")] * 40,
    "1, then 0.77 by the group": [Town.of(ratio=1)] * 20 + [Town.of()] * 20,
    "1, then 0.77 by the address": [Town.of(ratio=1)] * 20 + [Town.of(driver="address")] * 20,
}
for name, towns in HISTORIES.items():
    found = [first_alerts(towns, 5000, rng) for _ in range(histories)]
    for kind in ("breach", "drift"):
        places = [first[kind] + 1 for first in found if kind in first]
        when = f", at a median of batch {np.median(places):g}" if places else ""
        print(f"{name}: {kind} in {len(places)} of {histories}{when}", flush=True)
