"""False rates and power of "real" and "surely under four-fifths". An argument sets the number of runs."""

import sys

from simulations.sure_claims import CLAIMS, DESIGNS, share_of_runs, shares_of_banners

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name, design in DESIGNS.items():
        print(f"Four attributes, {name}:", shares_of_banners(design, runs), flush=True)
        if design.affected == 1:
            print("  That attribute alone:", shares_of_banners(design, runs, attributes=1), flush=True)
    for claim in CLAIMS:
        shares = {ratio: share_of_runs(claim, ratio, runs) for ratio in (0.8, 0.7)}
        print(f"Surely under a reference, {claim.__name__}, by true ratio:", shares, flush=True)
