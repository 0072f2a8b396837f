"""False findings and power of `impact` over many requisitions. An argument sets the number of runs."""

import sys

from simulations.requisitions import EVEN, UNEVEN, share_surely_under, shares_of_runs

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name, design in EVEN.items():
        print(f"No gap, {name}:", shares_of_runs(design, runs), flush=True)
    # This design's rate is near 5%, and the first runs cannot tell on which side.
    print("No gap, three large, ten times the runs:", shares_of_runs(EVEN["three large"], 10 * runs), flush=True)
    for name, design in UNEVEN.items():
        print(f"A ratio of {name}:", shares_of_runs(design, runs // 4), flush=True)
    for ratio in (0.8, 0.7):
        print(f"Surely under 0.80, at a true ratio of {ratio}:", share_surely_under(ratio, runs), flush=True)
