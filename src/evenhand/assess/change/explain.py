"""`evenhand.explain_change`: is a change in a ratio more than noise, and where did it come from?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.change.advice import next_steps
from evenhand.assess.change.shifts import feature_shift, mix_and_rate
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.rows import load_rows
from evenhand.data.saved import saved_tallies
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.metrics.catalogue import EVERYONE, Rate, check_favorable, metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, Grouping, group_name, in_group, kinds, phrases
from evenhand.parts import Estimate, Json
from evenhand.result import DictRecord, check_confidence, dict_heading
from evenhand.stats.attribution import shapley
from evenhand.stats.bounds import Floats, propagate, z_score

FACTORS = ("base_rate", "true_positive_rate", "false_positive_rate")
_PERIOD, _MOST_PAIRS, _MOST_VALUES = "@period", 20, 2000
_MATERIAL = 0.2
"""The least share of a change that a feature must account for to be named."""


class Explanation(DictRecord):
    """The result of `evenhand.explain_change`."""

    kind = "explain"

    @property
    def changes(self) -> list[Json]:
        """Each group against the reference, surest change first."""
        return list(self.to_dict()["changes"])


@dataclass(frozen=True)
class Period:
    """A tally, and for each segment or feature one whose control is that column."""

    name: str
    tally: Tally
    extras: Mapping[str, Tally]
    versions: Sequence[str] = ()


def explain_change(
    before: Any,
    after: Any,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    segments: Names = None,
    features: Names = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Explanation:
    """Split the change in each group's ratio to the reference, between two independent samples.

    Parameters
    ----------
    reference : dict, optional
        The default is the group whose rate is most surely the highest over both periods.
    segments : list of str, optional
        Columns such as region or channel, by each of which the change is split into mix and rate.
    features : list of str, optional
        Columns to rank by how far they moved. Numbers are put in the first period's deciles unless `bins` has them.

    Examples
    --------
    >>> rows = {"g": list("aaaabbbb"), "y": [1, 1, 0, 0] * 2, "d": [1, 0] * 4}
    >>> before, after = (rows | {"n": [*a, 45, 5, 5, 45]} for a in ([45, 5, 5, 45], [27, 3, 7, 63]))
    >>> causes = explain_change(before, after, "g", decision="d", label="y", count="n").changes[0]["causes"]
    >>> {name: round(part["value"], 2) + 0 for name, part in causes.items()}
    {'base_rate': -0.32, 'true_positive_rate': 0.0, 'false_positive_rate': 0.0}
    """
    check_favorable(favorable)
    extra = names_of([*names_of(segments), *names_of(features)])
    edges = by_column("bins", options.get("bins"), [*names_of(groups), *extra])
    options["bins"] = {name: value for name, value in edges.items() if name not in extra}
    columns = Columns.for_job("explain", groups=groups, **options)
    sources = [saved_tallies(data) or open_table(data, columns, extra) for data in (before, after)]
    if extra and any(isinstance(source, list) for source in sources):
        raise InputError("Segments and features need the rows. Give the data, not tallies.")
    for name in (name for name in names_of(features) if name not in edges):
        values = load_rows(sources[0], Columns(), [name]).features[name]
        if not isinstance(values, Factor) and len(np.unique(known := values[~np.isnan(values)])) > 12:
            edges[name] = sorted({float(f"{edge:.4g}") for edge in np.quantile(known, np.arange(1, 10) / 10)})

    def by(name: str) -> Columns:
        own_edges = {name: edges[name]} if name in edges else {}
        counted = Columns.of(**columns.to_dict() | {"control": name, "bins": {**columns.bins, **own_edges}})
        return replace(counted, reading=columns.reading)

    periods = [
        Period(
            name,
            tally_of(source, columns, binned=False),
            {column: tally_of(source, by(column), binned=False) for column in extra},
        )
        for name, source in zip(("before", "after"), sources, strict=True)
    ]
    return explain_periods(periods[0], periods[1], names_of(segments), favorable, reference, confidence)


def _joined(before: Tally, after: Tally) -> Tally:
    """Both periods in one tally, so that they share their groups' spellings."""
    parts = [tally.without_scores() for tally in (before, after)]
    if before.columns.keys != after.columns.keys:
        raise InputError("The two periods were counted by different attributes.")
    return Tally.pool(
        [
            replace(
                part,
                columns=after.columns,
                cells=part.cells.with_key(_PERIOD, Factor(np.zeros(len(part.cells), dtype=np.intp), [i])),
            )
            for i, part in enumerate(parts)
        ]
    )


def explain_periods(
    before: Period,
    after: Period,
    segments: Sequence[str],
    favorable: str | None,
    reference: Mapping[str, Any] | None,
    confidence: float,
    pair: Json | None = None,
) -> Explanation:
    """`explain_change` on tallies. `pair` has the `group`, `reference` and `metric` of the only comparison."""
    alpha, both = check_confidence(confidence), _joined(before.tally, after.tally)
    if not both.columns.decided or both.columns.task:
        raise InputError("A change is explained in yes-or-no decisions. Give a decision, or a score with a threshold.")
    extras = {name: _joined(before.extras[name], after.extras[name]) for name in after.extras}
    chosen = pair["reference"] if pair else reference_groups(both, reference)
    comparisons = [tuple(pair["by"])] if pair else [(name,) for name in both.columns.groups]
    changes = []
    for by in comparisons:
        comparison = _Comparison(both, by, favorable, alpha, pair["metric"] if pair else None)
        for low, high, found in comparison.pairs(chosen, pair and pair["group"], len(comparisons)):
            found |= comparison.causes(low, high, found["change"]["value"])
            found |= comparison.by_columns(found, extras, segments)
            changes.append(found | next_steps(_evidence(found, alpha), before.versions, after.versions))
    changes.sort(key=lambda change: not change["beyond_noise"])
    notes = list(both.notes) + ["No two groups have people in both periods."] * (not changes)
    given = {"files": both.files}
    periods = [
        {"name": period.name, "n": period.tally.n, "versions": list(period.versions)} for period in (before, after)
    ]
    settings = both.columns.to_dict() | {"favorable": favorable, "confidence": confidence, "segments": list(segments)}
    reading = describe_reading(both.columns, both.cells, both.account, favorable)
    return Explanation(
        dict_heading(given, settings, both.rows, notes, reading) | {"periods": periods, "changes": changes}
    )


def _evidence(change: Json, alpha: float) -> Json:
    """A change with only what may be named as its cause: parts that are large, and sure among all those examined."""
    total, causes = change["change"]["value"] or 0.0, change["causes"]
    looks = len(FACTORS) + len(change["segments"]) + len(change["features"])
    stretch = float(z_score(alpha / 2 / looks) / z_score(alpha / 2))

    def sure(part: Json) -> float:
        """The part, or zero if its widened interval holds zero."""
        near = part.get("low" if (part["value"] or 0) > 0 else "high")
        return float(part["value"]) if near and abs(part["value"]) > stretch * abs(part["value"] - near) else 0.0

    def share(part: Json) -> float:
        return sure(part) / total if total else 0.0

    if change["beyond_noise"]:
        leading = max(causes["base_rate"], change["error_rates"], key=lambda part: (part["value"] or 0) * total)
        split = share(leading) >= 0.5
    else:
        split = bool(sure(causes["base_rate"])) and any(sure(causes[name]) for name in FACTORS[1:])
    features = [f for f in change["features"] if f["supported"] > 0 and share(f["part"]) >= _MATERIAL]
    return change | {
        "causes": causes if split else {},
        "segments": [segment for segment in change["segments"] if share(segment["mix"]) >= 0.5],
        "features": features if sum(share(feature["part"]) for feature in features) >= 0.5 else [],
    }


class _Comparison:
    """The groups of one attribute in both periods."""

    def __init__(self, both: Tally, by: Sequence[str], favorable: str | None, alpha: float, metric: str | None) -> None:
        self.both, self.by, self.alpha = both, by, alpha
        self.grouping = Grouping.of(both.cells, by)
        rate = metric_named(metric or ("favorable_rate" if favorable else "selection_rate"), favorable)
        assert isinstance(rate, Rate)
        self.metric = rate
        period = both.cells.keys[_PERIOD].numbers()
        self.tables = [
            Confusion.of(
                replace(
                    both,
                    cells=Cells(
                        both.cells.keys, {name: sums * (period == i) for name, sums in both.cells.sums.items()}
                    ),
                ),
                self.grouping,
            )
            for i in (0, 1)
        ]

    def pairs(
        self, reference: Mapping[str, Any], only: Mapping[str, Any] | None, comparisons: int
    ) -> list[tuple[int, int, Json]]:
        """Each group's ratio to the reference, before and after."""
        groups, rates = (
            self.grouping.groups(),
            [table.bounds([self.metric], self.alpha / 2)[0] for table in self.tables],
        )
        usable = self.grouping.known & ~np.isnan(rates[0].value + rates[1].value)
        if usable.sum() < 2:
            return []
        # The reference is picked on both periods together, which says next to nothing of the change between them.
        surely = Confusion.of(self.both, self.grouping).bounds([self.metric], self.alpha / 2).low[0]
        high = self.grouping.reference(reference, np.nan_to_num(surely + 1) * usable)
        others = [
            i
            for i in np.flatnonzero(usable).tolist()
            if i != high and (not only or list(map(fold, groups[i].values())) == list(map(fold, only.values())))
        ]
        strict = [
            table.bounds([self.metric], self.alpha / 2 / max(len(others), 1) / comparisons)[0] for table in self.tables
        ]
        with np.errstate(invalid="ignore"):
            ratios, wide = ([rate / rate[high] for rate in each] for each in (rates, strict))
            change, surest = ratios[1] - ratios[0], wide[1] - wide[0]
        supported = np.nan_to_num(np.fmax(surest.low, -surest.high), nan=-np.inf)
        reason, sizes = (
            f"Nobody in {group_name(groups[high])} got that decision in one period."
            if self.metric.among == EVERYONE
            else f"The rate is zero for {group_name(groups[high])} in one period.",
            [table.n.sum(1) for table in self.tables],
        )
        return [
            (
                i,
                high,
                {
                    "by": list(self.by),
                    "metric": self.metric.name,
                    "group": groups[i],
                    "reference": groups[high],
                    "before": estimate(ratios[0][i], reason).to_dict(),
                    "after": estimate(ratios[1][i], reason).to_dict(),
                    "change": estimate(change[i], reason).to_dict(),
                    "beyond_noise": bool(supported[i] > 0),
                    "n": [int(size[i]) for size in sizes],
                    "n_reference": [int(size[high]) for size in sizes],
                },
            )
            for i in sorted(others, key=lambda i: -supported[i])[:_MOST_PAIRS]
        ]

    def causes(self, low: int, high: int, change: float | None) -> Json:
        """Shapley values of both groups' base rates and error rates, from `rate = base * TPR + (1 - base) * FPR`."""
        metrics, groups = [metric_named(name) for name in FACTORS], self.grouping.groups()
        rates = [table.bounds(metrics, self.alpha / 2) for table in self.tables]
        inputs = [period[factor, group] for period in rates for group in (low, high) for factor in range(3)]
        if change is None or any(np.isnan(one.value) for one in inputs):
            lacking = [
                (t, f, g)
                for t, period in enumerate(rates)
                for g in (low, high)
                for f in range(3)
                if np.isnan(period.value[f, g])
            ]
            reason = "It needs labels." if not self.both.columns.label else "The ratio is undefined."
            if lacking and self.both.columns.label:
                reason = self.tables[lacking[0][0]].reason(
                    metrics[lacking[0][1]], lacking[0][2], phrases(self.both.columns)
                )
            unknown = Estimate(None, reason=reason)
            return {
                "causes": {name: unknown.to_dict() for name in FACTORS},
                "error_rates": unknown.to_dict(),
                "factors": [],
            }

        of, among = self.metric.of.mask[:4], self.metric.among.mask[:4]

        def rate(base: Floats, tpr: Floats, fpr: Floats) -> Floats:
            cells = np.stack([(1 - base) * (1 - fpr), (1 - base) * fpr, base * (1 - tpr), base * tpr], axis=-1)
            return np.asarray(cells @ of / (cells @ among))

        def ratio(values: Floats) -> Floats:
            return np.asarray(rate(*values[:3]) / rate(*values[3:]))

        def split(*values: float) -> Floats:
            parts = shapley(ratio, np.array(values[:6]), np.array(values[6:]))
            return np.concatenate([parts, parts[:3] + parts[3:], [parts.sum(), parts[[1, 2, 4, 5]].sum()]])

        parts = propagate(split, *inputs)
        causes = {name: estimate(parts[6 + i]).to_dict() for i, name in enumerate(FACTORS)}
        if abs(rest := change - parts.value[9]) > 1e-9:
            # People without a label are in the ratio but not its factors. The two overlap, so this is generous.
            causes["unlabelled"] = estimate(parts[9].map(lambda total: total - parts.value[9] + rest)).to_dict()
        factors = [
            {
                "group": groups[(low, high)[i // 3]],
                "factor": FACTORS[i % 3],
                "before": estimate(inputs[i]).to_dict(),
                "after": estimate(inputs[6 + i]).to_dict(),
                "change": estimate(inputs[6 + i] - inputs[i]).to_dict(),
                "part": estimate(parts[i]).to_dict(),
            }
            for i in range(6)
        ]
        return {"causes": causes, "error_rates": estimate(parts[10]).to_dict(), "factors": factors}

    def by_columns(self, change: Json, extras: Mapping[str, Tally], segments: Sequence[str]) -> Json:
        """The split by each segment, and how far each feature moved."""
        found: Json = {"segments": [], "features": []}
        if np.diff(self.metric.among.mask.reshape(3, 2)).any():
            return found  # Decisions choose who counts in this rate, so a change in them would pass for a new mix.
        for name, tally in extras.items():
            cells, key = tally.cells, tally.cells.keys[name]
            if len(key.levels) > _MOST_VALUES:
                raise InputError(
                    f'"{name}" has {len(key.levels):,} values, over the limit of {_MOST_VALUES:,}. Put it into ranges '
                    f"or coarser categories."
                )
            sides = [in_group(cells, change[role]) for role in ("group", "reference")]
            good, among = (part.mask.astype(bool)[kinds(cells)] for part in (self.metric.of, self.metric.among))
            place = (
                (cells.keys[_PERIOD].numbers().astype(np.intp) * 2 + sides[1]) * len(key.levels) + key.codes
            ) * 2 + good
            w, w2 = (
                np.bincount(place, cells.sums[s] * (sides[0] | sides[1]) * among, 8 * len(key.levels))
                .reshape(2, 2, -1, 2)
                .astype(float)
                for s in ("w", "w2")
            )
            split = mix_and_rate(w, w2, list(key.levels), self.alpha)
            if name in segments:
                found["segments"].append({"segment": name, **split})
            else:
                shift = feature_shift(w, w2, self.alpha / (len(extras) - len(segments)))
                found["features"].append({"feature": name, "part": split["mix"], **shift})
        found["features"].sort(
            key=lambda feature: (-feature["supported"], -max(shift["value"] for shift in feature["shifts"]))
        )
        return found
