"""False findings and power of an audit with a reference group: `python benchmarks/reference_findings.py`."""

from simulations.gap_coverage import findings_against_a_reference

if __name__ == "__main__":
    for shortfall in (0, 0.15):
        found = findings_against_a_reference(shortfall)
        print(f"One of 12 groups of 500 is {100 * shortfall:.0f} points lower: a finding in {found:.1%}", flush=True)
