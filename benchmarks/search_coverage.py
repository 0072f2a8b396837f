"""Coverage of a search's paired 95% intervals, and how often it confirms. Usage: search_coverage.py [RUNS]"""

import sys

from simulations.search_coverage import DESIGNS, held_out_shares, rates

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1500
    for design in DESIGNS:
        for lift in (0, 0.3):
            found = ", ".join(f"{name} {rate:.1%}" for name, rate in rates(design, lift, runs).items())
            print(f"{design}, {'a narrower' if lift else 'the same'} gap: {found}", flush=True)
    shares = held_out_shares(runs // 15)
    print(f"Asked for 70%, cut-offs select {shares.mean():.1%}, with a deviation of {100 * shares.std():.1f} points")
