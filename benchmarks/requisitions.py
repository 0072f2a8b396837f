"""False findings and power of `impact` over many requisitions."""

from simulations.requisitions import EVEN, UNEVEN, shares_of_runs

if __name__ == "__main__":
    for name, design in EVEN.items():
        print(f"No gap, {name}:", shares_of_runs(design, 400), flush=True)
    for name, design in UNEVEN.items():
        print(f"A ratio of {name}:", shares_of_runs(design, 200), flush=True)
