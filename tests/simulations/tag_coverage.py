"""Overlapping tags with known true gaps: how often all intervals hold at once, and what is found."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import evenhand

COMBINATIONS = 300


@dataclass(frozen=True)
class Design:
    """People are drawn from a fixed population of sets of tags, so each true rate is a weighted mean."""

    tags: int = 12
    people: int = 3000
    penalty: float = 0.0
    """How much lower the rate is with the tag t1."""
    reference: bool = False
    """Whether tags are held against t0, which most people hold beside their other tags."""
    rows_each: int = 1
    weighted: bool = False


class Found(NamedTuple):
    """Shares of runs."""

    differences: float
    """Every tag's interval held its true difference."""
    ratios: float
    any_finding: float
    penalty_found: float


DESIGNS = {
    "12 tags": Design(),
    "40 tags": Design(tags=40),
    "300 people": Design(people=300),
    "reference": Design(reference=True),
    "weights that depend on the decision": Design(weighted=True),
    "4 rows an id, each with its own tags": Design(tags=6, people=1000, rows_each=4),
    "10-point penalty": Design(penalty=0.1),
    "10-point penalty, reference": Design(penalty=0.1, reference=True),
}


class Population:
    """The sets of tags, their shares, and their true rates."""

    def __init__(self, design: Design) -> None:
        rng = np.random.default_rng(0)
        self.design = design
        common = np.r_[0.7, 0.25, np.geomspace(0.3, 0.02, design.tags - 2)]
        self.held = rng.random((COMBINATIONS, design.tags)) < common
        self.held[:, 3] |= self.held[:, 2] & (rng.random(COMBINATIONS) < 0.8)  # Two tags that go together.
        self.rates = 0.5 - design.penalty * self.held[:, 1]
        self.names = np.array([";".join(f"t{i}" for i in np.flatnonzero(row)) or "none" for row in self.held])

    def truth(self, tag: str) -> tuple[float, float]:
        """The rates of a tag's holders, and of those whom they are compared with."""
        holders = self.held[:, int(tag[1:])]
        others = ~holders & self.held[:, 0] if self.design.reference else ~holders
        return self.rates[holders].mean(), self.rates[others].mean()

    def sample(self, rng: np.random.Generator) -> tuple[dict, dict]:
        """Data, and the options that read it."""
        design = self.design
        who = np.repeat(np.arange(design.people), design.rows_each)
        combination = rng.integers(0, COMBINATIONS, design.people)[who]
        options = {"tags": "tags", "decision": "ok"}
        if design.rows_each > 1:  # Half of a person's rows have other tags, so they are on both sides.
            combination = np.where(rng.random(len(who)) < 0.5, combination, rng.integers(0, COMBINATIONS, len(who)))
            options["id"] = "who"
        ok = rng.random(design.people)[who] < self.rates[combination]
        data = {"tags": self.names[combination], "ok": ok, "who": who + rng.integers(1 << 40)}
        if design.weighted:
            kept = ~ok | (rng.random(len(ok)) < 0.25)
            data = {name: values[kept] for name, values in (data | {"w": np.where(ok, 4.0, 1.0)}).items()}
            options["weight"] = "w"
        return data, options


def simulate(design: Design, runs: int, seed: int = 1) -> Found:
    """Audit many samples."""
    population, rng = Population(design), np.random.default_rng(seed)
    outcomes = []
    for _ in range(runs):
        data, options = population.sample(rng)
        result = evenhand.audit(data, reference={"tags": "t0"} if design.reference else None, **options)
        differences = ratios = True
        for entry in result.tags[0].tags:
            if entry.others is not None:
                own, others = population.truth(entry.tag)
                found = entry.comparisons["selection_rate"]
                differences &= found.difference.low <= own - others <= found.difference.high
                if found.ratio.value is not None:
                    ratios &= found.ratio.low <= own / others <= (found.ratio.high or np.inf)
        established = [finding for finding in result.findings if finding.established]
        outcomes.append((differences, ratios, bool(established), any({"tags": "t1"} in f.groups for f in established)))
    return Found(*np.mean(outcomes, axis=0).tolist())


def gate_verdicts(ratio: float, runs: int, *, every_tag: bool, people: int = 6000, seed: int = 2) -> dict[str, float]:
    """The shares of four-fifths verdicts when t1, or every tag, has `ratio` times the rate of the reference t0."""
    rng = np.random.default_rng(seed)
    names = np.array(["t0", *(f"t{i}{more}" for i in range(1, 7) for more in ("", ";t0"))])
    is_lower = np.char.startswith(names, "t1") | (every_tag & (names != "t0"))
    if every_tag:  # The others' holders would otherwise lower the reference's rate.
        names = np.array(["t0", *(f"t{i}{more}" for i in range(1, 7) for more in ("", f";t{i % 6 + 1}"))])
    data = {"tags": "tags", "decision": "ok", "count": "n", "favorable": "positive", "reference": {"tags": "t0"}}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}
    verdicts = []
    for _ in range(runs):
        sizes = rng.multinomial(people, np.r_[0.4, np.full(12, 0.05)])
        selected = rng.binomial(sizes, np.where(is_lower, 0.5 * ratio, 0.5))
        table = {"tags": np.tile(names, 2), "ok": np.repeat([1, 0], 13), "n": np.r_[selected, sizes - selected]}
        verdicts.append(evenhand.gate(table, policy, totals="keep").verdict)
    return {verdict: verdicts.count(verdict) / runs for verdict in ("pass", "inconclusive", "fail")}
