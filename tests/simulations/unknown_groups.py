"""How often the four-fifths rule is called met, where whose group is known depends on the decision."""

from typing import NamedTuple

import numpy as np

import evenhand

SHARES = (0.8, 0.2)
POLICY = {
    "format": 1,
    "model": {"name": "m"},
    "data": {"groups": "group", "decision": "good", "count": "n", "favorable": "positive"},
    "gate": {"max_missing_share": 1.0},
    "limit": [{"criterion": "four_fifths"}],
}


class Design(NamedTuple):
    """The larger group's rate of the good decision, and the shares of unknown group with each decision."""

    rate: float
    unknown_if_good: float
    unknown_if_bad: float
    only_of_the_smaller: bool = False
    """Whether the bad decision's extra unknown are all in the smaller group, so that the known are no guide."""


DESIGNS = {
    "Unknown at random": Design(0.8, 0.15, 0.15),
    "Mortgages": Design(0.8, 0.13, 0.2),
    "Mortgages, more uneven": Design(0.85, 0.15, 0.33),
    "Hiring, declined to say": Design(0.3, 0.15, 0.25),
    "A join lacks 80% of denials": Design(0.8, 0.08, 0.82),
    "A join lacks 40% of denials": Design(0.8, 0.08, 0.45),
    "It lacks 70% of one group's denials": Design(0.85, 0.02, 0.7, only_of_the_smaller=True),
}


class Met(NamedTuple):
    """Shares of runs."""

    ignoring: float
    """By an audit of only the people whose group is known."""
    audit: float
    gate: float


def table(design: Design, ratio: float, people: int, rng: np.random.Generator) -> dict[str, list]:
    """Counts by group and decision, where the smaller group's true rate is `ratio` times the other's."""
    rows, chances = [], []
    for group, share, rate in zip("ab", SHARES, (design.rate, design.rate * ratio), strict=True):
        is_spared = design.only_of_the_smaller and group == "a"
        unknown_if_bad = design.unknown_if_good if is_spared else design.unknown_if_bad
        for good, chance, unknown in ((1, rate, design.unknown_if_good), (0, 1 - rate, unknown_if_bad)):
            rows += [(group, good), (None, good)]
            chances += [share * chance * (1 - unknown), share * chance * unknown]
    groups, decisions = zip(*rows, strict=True)
    return {"group": list(groups), "good": list(decisions), "n": rng.multinomial(people, chances).tolist()}


def _is_met(data: dict[str, list], **options: object) -> bool:
    result = evenhand.audit(data, "group", decision="good", count="n", favorable="positive", **options)
    return any(criterion.verdict == "pass" for criterion in result.criteria)


def simulate(design: Design, ratio: float, people: int, runs: int, seed: int = 0) -> Met:
    rng = np.random.default_rng(seed)
    outcomes = []
    for _ in range(runs):
        data = table(design, ratio, people, rng)
        ignoring = _is_met(data, where={"group": ["a", "b"]})
        outcomes.append((ignoring, _is_met(data), evenhand.gate(data, POLICY).verdict == "pass"))
    return Met(*np.mean(outcomes, axis=0).tolist())
