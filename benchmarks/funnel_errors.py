"""False findings and power of hiring funnels: `python benchmarks/funnel_errors.py`."""

from simulations.funnels import DESIGNS, simulate

if __name__ == "__main__":
    print("| Design | Any false finding | A ratio of 0.7 at one step is found |")
    print("|---|---|---|")
    for name, design in DESIGNS.items():
        print(f"| {name} | {simulate(design, 500)[0]:.1%} | {simulate(design, 200, penalty=0.7)[1]:.1%} |")
