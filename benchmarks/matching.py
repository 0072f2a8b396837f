"""Time `matched_files` on many rows, and check the coverage of its interval.

python benchmarks/matching.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import evenhand

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from simulations.matching import coverage


def applications(rows, factors):
    """15% are in the group, and about 15% are turned down. Half of the factors are whole grades."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(factors, rows))
    values[1::2] = np.round(2 * values[1::2]) / 2
    strength = values.sum(axis=0) / np.sqrt(factors) + rng.normal(size=rows)
    return {
        "group": (rng.random(rows) < 0.15).astype(int),
        "approved": (strength > -1.47).astype(int),
        "product": rng.integers(5, size=rows),
    } | {f"x{i}": column for i, column in enumerate(values)}


def main(rows=1_000_000):
    for factors in (2, 5, 10):
        data = applications(rows, factors)
        names = [f"x{i}" for i in range(factors)]
        started, started_cpu = time.perf_counter(), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            result = evenhand.matched_files(
                data,
                "group",
                decision="approved",
                favorable="positive",
                reference={"group": 0},
                factors=names,
                exact="product",
                better=dict.fromkeys(names, "higher"),
                out=Path(folder) / "pairs.csv",
            )
        seconds = f"{time.perf_counter() - started:.1f} s ({time.process_time() - started_cpu:.1f} s of CPU)"
        print(f"{rows:,} rows, {factors} factors: {result.pairs_written:,} pairs in {seconds}", flush=True)
    for copies in (1, 5):
        print(f"{copies} applications a person: the 95% interval covers {coverage(1000, copies):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
