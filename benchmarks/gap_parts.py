"""How often the intervals for the parts of a gap hold the truth."""

from simulations.gap_parts import DESIGNS, coverage

if __name__ == "__main__":
    for design in DESIGNS:
        print(design, "on 600 people with 3 rows each:", coverage(design, 400))
    print("sampled on 30,000 people with 2 rows each:", coverage("sampled", 150, people=30_000, rows_each=2))
