"""Simulations of hiring funnels, with and without a gap at one step."""

from dataclasses import dataclass

import numpy as np

import evenhand

STAGES = ["Applied", "Screened", "Interviewed", "Hired"]


@dataclass(frozen=True)
class Design:
    """Applicants in some groups. With `sorted_by_job`, the second group applies more to the harder requisitions."""

    people: int
    shares: tuple = (0.55, 0.45)
    rates: tuple = (0.5, 0.4, 0.3)
    requisitions: int = 1
    sorted_by_job: bool = False
    applications_each: int = 1


DESIGNS = {
    "two groups": Design(4000),
    "seven groups, some tiny": Design(3000, (0.5, 0.25, 0.15, 0.08, 0.012, 0.005, 0.003), (0.3, 0.3, 0.1)),
    "200 requisitions of unequal odds": Design(4000, requisitions=200, sorted_by_job=True),
    "tiny groups in 40 requisitions": Design(3000, (0.6, 0.3, 0.08, 0.012, 0.008), (0.3, 0.3, 0.1), 40, True),
    "five applications a person": Design(800, applications_each=5),
}


def applicants(design, rng, penalty=1.0):
    """A table in which the second group passes the second step at `penalty` times the others' rate."""
    person = np.repeat(np.arange(design.people), design.applications_each)
    group = rng.choice(len(design.shares), design.people, p=design.shares)[person]
    place = rng.random(len(person))
    if design.sorted_by_job:
        place = np.where(group == 1, place**2, place)
    requisition = (place * design.requisitions).astype(int)
    ease = 0.5 + requisition / design.requisitions if design.sorted_by_job else 1
    chances = np.array(design.rates)[:, None] * ease * np.ones(len(person))
    chances[1, group == 1] *= penalty
    luck = rng.random((3, design.people))[:, person]  # A person fares alike in all their applications.
    stage = np.cumprod(luck < chances, axis=0).sum(0)
    return {"person": person, "group": group, "requisition": requisition, "status": np.array(STAGES)[stage]}


def simulate(design, runs, penalty=1.0, seed=0):
    """The share of runs with a finding at a step that has no gap, and with one for the second group at the second."""
    rng = np.random.default_rng(seed)
    options = {"control": "requisition"} if design.requisitions > 1 else {}
    if design.applications_each > 1:
        options["id"] = "person"
    false = found = 0
    for _ in range(runs):
        table = applicants(design, rng, penalty)
        result = evenhand.funnel(table, "group", status="status", stages=STAGES, rows="furthest", **options)
        planted = [one for one in result.findings if penalty < 1 and one.group == {"group": "1"}]
        true = [one for one in planted if (one.start, one.end) in [("Screened", "Interviewed"), ("Applied", "Hired")]]
        false += len(true) < len(result.findings)
        found += any(one.start == "Screened" for one in true)
    return false / runs, found / runs
