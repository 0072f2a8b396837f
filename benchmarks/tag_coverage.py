"""Coverage, power and speed with overlapping groups: `python benchmarks/tag_coverage.py [RUNS]`."""

import sys
import time

import numpy as np
from simulations.tag_coverage import DESIGNS, gate_verdicts, simulate

import evenhand


def seconds(rows: int = 1_000_000, tags: int = 50, combinations: int = 5000) -> None:
    """Time a whole audit of delimited text."""
    rng = np.random.default_rng(0)
    held = rng.random((combinations, tags)) < 0.08
    names = np.array([";".join(f"t{i}" for i in np.flatnonzero(row)) or "none" for row in held], dtype=object)
    score = rng.random(rows)
    data = {"tags": names[rng.integers(0, combinations, rows)], "score": score, "y": rng.random(rows) < score}
    data["ok"] = score >= 0.5
    for title, options in (("decisions", {"decision": "ok"}), ("scores", {"score": "score", "threshold": 0.5})):
        start = time.process_time()
        evenhand.audit(data, tags="tags", label="y", **options).to_dict()
        print(f"{rows:,} rows, {tags} tags, {len(set(names)):,} sets, {title}: {time.process_time() - start:.1f} s CPU")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    seconds()
    print("| Design | All differences hold | All ratios hold | Any finding | Penalty found |")
    print("|---|---|---|---|---|")
    for name, design in DESIGNS.items():
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in simulate(design, runs)) + " |", flush=True)
    for ratio, every_tag in ((0.8, False), (0.8, True), (1.0, False), (0.65, False)):
        print(f"Ratio {ratio}, {'every' if every_tag else 'one'} tag:", gate_verdicts(ratio, runs, every_tag=every_tag))
    # This design's rate of passes is near 5%, and the first runs cannot tell on which side.
    print("Ratio 0.8, one tag, ten times the runs:", gate_verdicts(0.8, 10 * runs, every_tag=False))
