"""Everything that the monitor notices, as a function of the batches in their order."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from evenhand.assess.auditing.audit import Comparison
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.judging import By
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import Rate, metric_named
from evenhand.metrics.table import Confusion, Group, Grouping, by_name
from evenhand.monitor.store import Batch
from evenhand.monitor.watch import Sample, Watch
from evenhand.parts import Json
from evenhand.stats.bounds import Floats, z_score
from evenhand.stats.rates import rate_bounds

MAX_GROUPS = 200
_BIASED = ("calibration_error", "calibration_slope", "calibration_intercept")
"""Their bias in small batches would add up to a false alarm."""
_FEWEST_FOR_MEANS, _FEWEST_WEIGHTED = 100, 25
_SURELY_SEEN = 18
"""A group with this many people expected has none by chance once in 60 million batches."""


@dataclass(frozen=True)
class Check:
    """One metric of one limit, for one comparison."""

    limit: Limit
    by: By
    metric: str
    key: str


def checks_of(policy: Policy) -> list[Check]:
    """What the policy's limits ask the monitor to follow."""
    found = [
        Check(limit, by, metric, json.dumps([limit.key, *limit.bound, by, metric]))
        for limit in policy.limit
        if limit.measure.kind in ("rates", "panel", "users", "creators") and limit.criterion not in _BIASED
        for by in policy.comparisons(limit)
        for metric in limit.measure.rates(policy.data.favorable)
    ]
    return list({check.key: check for check in found}.values())


class Alarms:
    """The running state. It is small, so a new last batch costs the same however long the history is."""

    def __init__(self, policy: Policy, saved: str | None = None) -> None:
        self.policy, self.checks = policy, checks_of(policy)
        self.state: Json = json.loads(saved) if saved else {"batches": 0, "groups": {}, "watches": {}, "attributes": {}}

    def saved(self) -> str:
        """The state as text."""
        return json.dumps(self.state, default=np.ndarray.tolist)

    def add(self, batch: Batch) -> None:
        """Take the next batch."""
        alpha = self.policy.monitor.false_alarm_rate / 2 / max(len(self.checks), 1)
        for check in self.checks:
            kind, bound = check.limit.bound
            ratio, allowed = (1.0, bound) if kind == "max_difference" else (bound, 0.0)
            watch = Watch(
                ratio,
                allowed,
                kind != "max_difference",
                alpha,
                self.state["watches"].setdefault(check.key, {}),
                kind == "min_value",
            )
            watch.add(
                self._sample(check, batch.tally_for(check.limit.measure.kind), watch.state), self.state["batches"]
            )
        for name in batch.tally.columns.groups if batch.tally.columns.task != "creators" else ():
            self._census(name, batch.tally)
        if batch.read_otherwise:
            self.state.setdefault("read otherwise", []).append(batch.name)
        self.state["batches"] += 1

    def _sample(self, check: Check, tally: Tally, state: Json) -> Sample:
        grouping = Grouping.of(tally.cells, check.by)
        anchored = check.limit.measure.kind == "creators"
        known: list[Group] = self.state["groups"].setdefault(by_name(check.by), [{"": "an even share"}] * anchored)
        place = {tuple(map(fold, group.values())): i for i, group in enumerate(known)}
        own = [group for group in grouping.groups() if None not in group.values()]
        for group in own:
            if place.setdefault(tuple(map(fold, group.values())), len(known)) == len(known):
                known.append(group)
        if len(known) > MAX_GROUPS:
            raise InputError(
                f"{by_name(check.by)} forms over {MAX_GROUPS} groups, which is the monitor's limit. Use coarser groups."
            )
        places = [place[tuple(map(fold, group.values()))] for group in own]

        def spread(usable: np.ndarray, *rows: Floats) -> Floats:
            """Rows by this batch's groups as rows by every group so far, with zero for no evidence."""
            table = np.zeros((len(rows), len(known)))
            table[:, places] = np.where(usable, rows, 0)[:, grouping.known]
            return table

        if check.limit.measure.kind == "rates" and isinstance(metric := metric_named(check.metric), Rate):
            confusion = Confusion.of(tally, grouping)
            value, n = confusion.values([metric])[0], confusion.n @ metric.among.mask
            if confusion.w2 is None:
                return Sample(*spread(np.isfinite(value), value, n))
            sides = metric.of.mask, metric.among.mask - metric.of.mask
            return _weighted(
                spread(
                    np.isfinite(value), n, *(table @ side for table in (confusion.w, confusion.w2) for side in sides)
                ),
                state,
            )
        alone = replace(tally, columns=replace(tally.columns, groups=check.by))
        table, row = Comparison.of(alone, check.by, None, 0.05).find(check.metric)
        each, n = table.each[row], grouping.totals(tally.cells.sums["n"])
        variance = (np.maximum(each.high - each.value, each.value - each.low) / z_score(0.025)) ** 2
        n = np.full(len(n), n.sum()) if anchored else n  # A group that is never shown is measured all the same.
        found = spread((n >= _FEWEST_FOR_MEANS) & np.isfinite(variance), each.value, n, variance)
        if anchored:
            found[:, 0] = 1, 1, 0
        return Sample(*found)

    def _census(self, name: str, tally: Tally) -> None:
        """Groups that come or go, and people of unknown group."""
        key, batch = tally.cells.keys[name], self.state["batches"]
        sizes = {
            fold(level): (level, size)
            for level, size in zip(key.levels, key.totals(tally.cells.sums["n"]).tolist(), strict=True)
            if size
        }
        census = self.state["attributes"].setdefault(
            name, {"people": 0, "unknown": 0, "judged": 0, "jump": None, "values": {}}
        )
        unknown = sizes.pop("", (None, 0))[1]
        expected = [
            fold(value)
            for column, values in self.policy.gate.expected_groups.items()
            if fold(column) == fold(name)
            for value in values
        ]
        for folded, (level, _) in sizes.items():
            census["values"].setdefault(
                folded,
                {
                    "name": level,
                    "people": 0,
                    "owed": 0,
                    "gone": None,
                    "new": batch if batch and folded not in expected else None,
                },
            )
        for folded, value in census["values"].items():
            value["owed"] = (
                0
                if folded in sizes
                else value["owed"] + tally.n * max(value["people"] - 2 * value["people"] ** 0.5, 0) / census["people"]
            )
            value["gone"] = (
                (batch if value["gone"] is None else value["gone"]) if value["owed"] >= _SURELY_SEEN else None
            )
            value["people"] += sizes.get(folded, (None, 0))[1]
        counts = np.array(
            [[unknown, census["unknown"]], [tally.n - unknown, census["judged"] - census["unknown"]]], dtype=float
        )
        share = rate_bounds(counts[0], counts[1], 1e-7)
        if share.low[0] > min(self.policy.gate.max_missing_share, np.nan_to_num(2 * share.high[1] + 0.01, nan=1)):
            census["jump"] = census["jump"] or {"at": batch, "share": share.value[0]}
        elif not census["jump"] or share.value[0] < census["jump"]["share"] / 2:
            census["jump"] = None
            census["unknown"] += unknown
            census["judged"] += tally.n
        census["people"] += tally.n

    def conditions(self) -> Iterator[tuple[str, Json]]:
        """What is amiss now, each under a key that stays the same for as long as it lasts."""
        for check in self.checks:
            state = self.state["watches"].get(check.key, {})
            for kind in ("breach", "drift"):
                for number, found in enumerate(state.get(kind, [])):
                    groups = self.state["groups"][by_name(check.by)]
                    which = number if kind == "drift" else list(map(fold, groups[found["low"]].values()))
                    yield (
                        json.dumps([kind, check.key, which]),
                        {
                            "kind": kind,
                            "limit": check.limit.key,
                            "bound": list(check.limit.bound),
                            "by": list(check.by),
                            "metric": check.metric,
                            "check": check.key,
                            "group": groups[found["low"]],
                            "reference": groups[found["high"]],
                            "since": found["since"],
                            "at": found["at"],
                        },
                    )
        for name, census in self.state["attributes"].items():
            for kind, field, words in (
                ("new_group", "new", "has appeared for the first time"),
                ("vanished_group", "gone", "has stopped appearing"),
            ):
                values = census["values"].values()
                for batch in sorted({value[field] for value in values} - {None}):
                    names = [value["name"] for value in values if value[field] == batch]
                    text = (
                        f"In {name}, {listing(names)} {words}. Check how the attribute is recorded, and who reaches "
                        f"the model."
                    )
                    yield (
                        json.dumps([kind, name, sorted(map(fold, names))]),
                        {"kind": kind, "by": [name], "values": names, "at": batch, "text": text},
                    )
            if jump := census["jump"]:
                text = (
                    f"{name} is unknown for {jump['share']:.1%} of people, which is over the policy's limit or far "
                    f"more than before. Gaps leave them out."
                )
                yield (
                    json.dumps(["missing_groups", name]),
                    {"kind": "missing_groups", "by": [name], "at": jump["at"], "text": text},
                )


def _weighted(sums: Floats, state: Json) -> Sample:
    """A survey's rates, from each group's people and its two sides' weights and squared weights.

    A small weighted batch gives a biased rate, and a size that depends on its own outcomes. So batches are
    pooled until the larger groups have enough on both sides, as judged from the whole history.
    """
    for name in ("waiting", "ever"):
        old = np.asarray(state.get(name, sums[:, :0]))
        state[name] = sums + np.pad(old, ((0, 0), (0, sums.shape[1] - old.shape[1])))
    waiting, ever = state["waiting"], state["ever"]
    with np.errstate(divide="ignore", invalid="ignore"):
        # The effective people on each side, with one more of the usual weight so that a rate of zero has a size.
        unit = ever[3:].sum(0) / ever[1:3].sum(0)
        sides = (ever[1:3] + unit) ** 2 / (ever[3:] + unit**2) * waiting[0] / ever[0]
        rate = (ever[1] + unit) / (ever[1:3].sum(0) + 2 * unit)
        size = 1 / (rate * (1 - rate) * (1 / sides).sum(0))
        ample = (sides.min(0) >= _FEWEST_WEIGHTED) | (size >= 100 * _FEWEST_WEIGHTED)
        if not ample[ever[0] >= 0.05 * ever[0].sum()].all():
            return Sample(0 * size, np.zeros(len(size)))
        state["waiting"] = waiting * ~ample
        return Sample(np.where(ample, waiting[1] / waiting[1:3].sum(0), 0), np.where(ample, size, 0))
