"""The error rates of two versions side by side: `python benchmarks/version_errors.py`."""

from simulations.version_errors import coverage
from timing import header, row

DESIGNS = {
    "No difference, a 10% canary": ([[0.6, 0.54], [0.6, 0.54]], [[9000, 1800], [1000, 200]]),
    "No difference, 20 women in the canary": ([[0.6, 0.54], [0.6, 0.54]], [[9000, 1800], [100, 20]]),
    "No difference, rates of 2%": ([[0.02, 0.018], [0.02, 0.018]], [[9000, 1800], [2000, 400]]),
    "A ratio of 0.90 against 0.70": ([[0.6, 0.54], [0.6, 0.42]], [[4000, 1000], [1600, 400]]),
}

if __name__ == "__main__":
    header("Design", "Covers the truth", "Finds a difference")
    for name, design in DESIGNS.items():
        row(name, *(f"{share:.1%}" for share in coverage(*design, runs=500)))
