"""Which cause `explain` names, when one known thing has changed between two periods of 10,000 people."""

from simulations.change_causes import DESIGNS, false_changes, named_causes

RUNS = 100
EVIDENCE = {
    "scores and labels": {},
    "no scores": {"score": None},
    "no labels": {"label": None},
    "labels for 50%, then 10%, of the declined": {"declined_labelled": (0.5, 0.1)},
}

if __name__ == "__main__":
    for evidence, settings in EVIDENCE.items():
        for design in DESIGNS:
            print(f"{evidence}; {design}: {dict(named_causes(design, RUNS, **settings))}", flush=True)
    for settings in ({}, {"id": "person"}):
        print(f"no change, ten rows a person, {settings}: {false_changes(RUNS, 10, **settings)}", flush=True)
