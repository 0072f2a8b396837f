"""Which cause `explain` names, when one known thing has changed between two periods of 10,000 people."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulations.change_causes import DESIGNS, named_causes

RUNS = 100
EVIDENCE = {
    "scores and labels": {},
    "no scores": {"score": None},
    "no labels": {"label": None},
    "labels for 50%, then 10%, of the declined": {"declined_labelled": (0.5, 0.1)},
}

for evidence, settings in EVIDENCE.items():
    for design in DESIGNS:
        print(f"{evidence}; {design}: {dict(named_causes(design, RUNS, **settings))}", flush=True)
