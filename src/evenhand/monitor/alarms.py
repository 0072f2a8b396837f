"""Everything that the monitor notices, as a function of the batches in their order."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from evenhand.assess.audit import Comparison
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.judging import By
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import Rate, metric_named
from evenhand.metrics.table import Confusion, Group, Grouping, by_name
from evenhand.monitor.watch import Sample, Watch
from evenhand.result import Json
from evenhand.stats.bounds import z_score
from evenhand.stats.rates import rate_bounds

MAX_GROUPS = 200
_SURELY_SEEN, _FEWEST_FOR_MEANS = 18, 30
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
        if limit.measure.kind in ("rates", "panel")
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

    def add(self, tally: Tally) -> None:
        """Take the next batch."""
        alpha = self.policy.monitor.false_alarm_rate / 2 / max(len(self.checks), 1)
        for check in self.checks:
            kind, bound = check.limit.bound
            ratio, allowed = (bound, 0.0) if kind == "min_ratio" else (1.0, bound)
            watch = Watch(ratio, allowed, kind == "min_ratio", alpha, self.state["watches"].setdefault(check.key, {}))
            watch.add(self._sample(check, tally), self.state["batches"])
        for name in tally.columns.groups:
            self._census(name, tally)
        self.state["batches"] += 1

    def _sample(self, check: Check, tally: Tally) -> Sample:
        grouping = Grouping.of(tally.cells, check.by)
        known: list[Group] = self.state["groups"].setdefault(by_name(check.by), [])
        place = {tuple(map(fold, group.values())): i for i, group in enumerate(known)}
        own = [group for group in grouping.groups() if None not in group.values()]
        for group in own:
            if place.setdefault(tuple(map(fold, group.values())), len(known)) == len(known):
                known.append(group)
        if len(known) > MAX_GROUPS:
            raise InputError(
                f"{by_name(check.by)} forms over {MAX_GROUPS} groups, which is the monitor's limit. Use coarser groups."
            )
        metric = metric_named(check.metric) if check.limit.measure.kind == "rates" else None
        variance = None
        if isinstance(metric, Rate):
            confusion = Confusion.of(tally, grouping)
            value, n = confusion.values([metric])[0], confusion.w @ metric.among.mask
            if confusion.w2 is not None:
                hits, misses = confusion.w2 @ metric.of.mask, confusion.w2 @ (metric.among.mask - metric.of.mask)
                with np.errstate(divide="ignore", invalid="ignore"):
                    n = n**2 / np.where(
                        hits * misses > 0,
                        (hits * (1 - value) ** 2 + misses * value**2) / (value * (1 - value)),
                        hits + misses,
                    )
        else:
            alone = replace(tally, columns=replace(tally.columns, groups=check.by))
            table, row = Comparison.of(alone, check.by, None, 0.05).find(check.metric)
            each, n = table.each[row], grouping.totals(tally.cells.sums["n"])
            value, variance = (
                each.value,
                (np.maximum(each.high - each.value, each.value - each.low) / z_score(0.025)) ** 2,
            )
            n = np.where((n >= _FEWEST_FOR_MEANS) & np.isfinite(variance), n, 0)
        usable = np.isfinite(value) & (n > 0)
        spread = np.zeros((3, len(known)))
        rows = np.where(usable, [value, n, n * 0 if variance is None else variance], 0)
        spread[:, [place[tuple(map(fold, group.values()))] for group in own]] = rows[:, grouping.known]
        return Sample(spread[0], spread[1], None if variance is None else spread[2])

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
                if found := state.get(kind):
                    groups = self.state["groups"][by_name(check.by)]
                    yield (
                        f"{kind} {check.key} {state['drifts'] if kind == 'drift' else ''}",
                        {
                            "kind": kind,
                            "limit": check.limit.key,
                            "binding": check.limit.binding,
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
