"""People whose group is known only as a probability, with decisions that depend on the group, the address or both."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

import evenhand
from evenhand.data.counting import tally_of
from evenhand.govern.judging import judged_reading, measure_limit
from evenhand.monitor.alarms import Alarms
from evenhand.monitor.store import Batch


@dataclass(frozen=True)
class Town:
    """Addresses, each with its calibrated shares of the groups. The first group is the largest."""

    shares: np.ndarray
    """(addresses, groups)."""
    rates: np.ndarray
    """(addresses, groups): the chance of approval."""

    @classmethod
    def of(cls, mix=(0.75, 0.25), *, ratio=0.77, driver="group", rate=0.6, blur=1.0, opposed=0.0):
        """A town in which the second group's true rate is `ratio` times the first's.

        `driver` is "group", "address" or "both". With `opposed`, the address favours the second group by that much,
        and the group itself makes up for it. A greater `blur` makes the addresses more alike.
        """
        shares = np.random.default_rng(0).dirichlet(np.array(mix) * blur, 200)
        own = np.zeros_like(shares)
        own[:, 1] = 1
        address = np.broadcast_to(shares[:, [1]], shares.shape)
        penalty = {"group": own, "address": address, "both": (own + address) / 2}[driver]
        start = rate + opposed * address
        base, unit = ((shares * table).sum(0) / shares.sum(0) for table in (start, penalty))
        size = (base[1] - ratio * base[0]) / (unit[1] - ratio * unit[0])
        rates = start - size * penalty
        assert rates.min() >= 0 and rates.max() <= 1
        return cls(shares, rates)

    @property
    def true_rates(self):
        return (self.shares * self.rates).sum(0) / self.shares.sum(0)

    def counts(self, rng, people):
        """A table of counts: (chances, approved, count), with a row for each address and decision."""
        approval = (self.shares * self.rates).sum(1)
        cells = np.concatenate([1 - approval, approval]) / len(approval)
        approved = np.repeat([0, 1], len(approval))
        return np.tile(self.shares, (2, 1)), approved, rng.multinomial(people, cells).astype(float)

    def table(self, rng, people):
        """`counts` as the columns p0, p1, ..., approved and n."""
        chances, approved, count = self.counts(rng, people)
        return {f"p{i}": column for i, column in enumerate(chances.T)} | {"approved": approved, "n": count}

    def rows(self, rng, people):
        """(chances, true group, approved), with a row for each person."""
        address = rng.integers(len(self.shares), size=people)
        chances = self.shares[address]
        group = (rng.random(people)[:, None] > chances.cumsum(1)[:, :-1]).sum(1)
        return chances, group, (rng.random(people) < self.rates[address, group]).astype(int)


def policy_for(groups=2, limit=None, gate=None, **data):
    """Four-fifths against the first group, on a town's table."""
    columns = {"probabilities": [f"p{i}" for i in range(groups)], "decision": "approved", "count": "n"}
    columns |= {"favorable": "positive", "reference": {"probabilities": "p0"}} | data
    return evenhand.Policy.load(
        {
            "format": 1,
            "model": {"name": "simulated"},
            "data": {name: value for name, value in columns.items() if value is not None},
            "limit": [limit or {"criterion": "four_fifths"}],
            "gate": gate or {},
        }
    )


def gate_verdicts(town, people, runs, seed=0):
    """The share of runs with each verdict on four-fifths, and the share that each estimator alone would pass."""
    rng = np.random.default_rng(seed)
    policy = policy_for(town.shares.shape[1])
    (limit,) = policy.limit
    found = Counter()
    for _ in range(runs):
        reading = measure_limit(policy, limit, ("probabilities",), tally_of(town.table(rng, people), policy.columns))
        found[judged_reading(limit, reading)] += 1
        for estimator, own in reading.estimators.items():
            found[str(estimator)] += judged_reading(limit, own) == "pass"
    return {name: found[name] / runs for name in ("pass", "fail", "weighted", "regression")}


def first_alerts(towns, people, rng):
    """The place of the first batch with each kind of alert, in a history with a batch from each town."""
    policy = policy_for(towns[0].shares.shape[1])
    alarms = Alarms(policy)
    first = {}
    for place, town in enumerate(towns):
        alarms.add(Batch(str(place), "2027-01-01", None, tally_of(town.table(rng, people), policy.columns), {}))
        for condition in alarms.conditions():
            first.setdefault(condition.kind, place)
    return first
