"""How often the gate is wrong, and how often it decides: `python benchmarks/gate_errors.py`."""

from simulations.gate_errors import verdicts

if __name__ == "__main__":
    print(
        "| Groups | People in each | Wrongly fails at 0.80 | Wrongly passes at 0.799 | Passes 0.95 | Fails 0.65 |\n"
        + "|---" * 6
        + "|"
    )
    for groups in (2, 10):
        for size in (200, 2000):
            # Half the groups on the limit is the hardest case for failing, and one is for passing.
            cases = [(groups // 2, 0.8, "fail"), (1, 0.799, "pass"), (1, 0.95, "pass"), (1, 0.65, "fail")]
            print(
                f"| {groups} | {size:,} | "
                + " | ".join(f"{verdicts(groups, low, ratio, size, 1000)[v]:.1%}" for low, ratio, v in cases)
                + " |",
                flush=True,
            )
