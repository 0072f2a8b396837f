"""False findings and power of an audit of several classes: `python benchmarks/class_findings.py`."""

from simulations.class_findings import established

if __name__ == "__main__":
    for classes, sizes in [(3, [800, 800]), (3, [60, 60]), (3, [30, 100, 300, 1000, 3000]), (10, [2000, 2000])]:
        false, _ = established(classes, sizes)
        print(f"{classes} classes, groups of {sizes}: a false finding in {false:.1%}", flush=True)
    _, found = established(3, [800, 800], tilt=1)
    print(f"One class has twice the odds in one group of 800: a finding on precision in {found:.1%}")
