"""What a run of batches shows: each limit over time, the labels that have come in, and why an alert fired."""

import datetime
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.change.explain import Explanation, Period, explain_periods
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.govern import judging
from evenhand.govern.policy import Policy
from evenhand.metrics.catalogue import METRICS, Rate, title_of
from evenhand.metrics.table import Grouping, group_name, phrases
from evenhand.monitor.alarms import checks_of
from evenhand.monitor.store import Batch, Store
from evenhand.parts import Estimate, Json

_MOST_POINTS, _WINDOW, _QUARTER = 150, 60, 91
_AGES = {
    "under 30 days": 30,
    "30 to 89 days": 90,
    "90 to 179 days": 180,
    "180 to 364 days": 365,
    "a year or more": np.inf,
}


def pooled(tallies: Sequence[Tally]) -> Tally:
    """Batches as one tally, though a column's name or the threshold may have changed between them."""
    if not all(tally.span for tally in tallies):
        tallies = [tally.without_scores() if tally.span else tally for tally in tallies]
    return Tally.pool([replace(tally, columns=tallies[-1].columns, notes=(), files=()) for tally in tallies])


def readings(policy: Policy, batches: Sequence[Batch]) -> list[Json]:
    """Each followed limit on some batches together, with an ordinary interval."""
    found = []
    tallies = {
        kind: pooled([batch.tally_for(kind) for batch in batches])
        for kind in {check.limit.measure.kind for check in checks_of(policy)}
    }
    for limit, by in {
        (check.limit.key, check.limit.bound, check.by): (check.limit, check.by) for check in checks_of(policy)
    }.values():
        tally = tallies[limit.measure.kind]
        unknown = judging.Reading(Estimate(None, reason="This batch was stored without its scores."))
        lacking = limit.measure.kind == "panel" and not tally.span and not tally.columns.task
        reading = unknown if lacking else judging.read_tally(policy, limit, by, tally, 1)
        if "label" in (reading.estimate.reason or "") and tally.columns.label and not tally.has_label().any():
            reading = judging.Reading(Estimate(None, reason="There are no labels yet."))
        text = judging.sentence(limit, reading, policy.gate.confidence, policy.data.favorable)
        found.append(
            {
                "name": limit.key,
                "by": list(by),
                limit.bound[0]: limit.bound[1],
                "estimate": reading.estimate.to_dict(),
                "text": text,
            }
        )
    return found


def label_notes(batch: Batch) -> list[str]:
    """Which rates of a batch cannot be known."""
    tally = batch.tally
    if tally.columns.task or not tally.columns.decided or not tally.columns.label:
        return []
    if tally.cells.keys[LABEL].levels == [None]:
        return [f"Batch {batch.name} has no labels yet. Add it again with them to get its error rates."]
    everyone = Breakdown.of(tally, Grouping.of(tally.cells, []), None, 0.05)
    lost = [
        title_of(name)
        for name, value in zip(everyone.metrics, everyone.measured.each.value[:, 0], strict=False)
        if np.isnan(value)
    ]
    unknown = f" These are: {', '.join(lost)}." * bool(everyone.confusion.blind.any())
    return [f"In batch {batch.name}: {note}{unknown}" for note in everyone.label_notes(phrases(tally.columns))]


def explained(policy: Policy, before: Sequence[Batch], after: Sequence[Batch], pair: Json | None = None) -> Explanation:
    """Why the gaps moved between two runs of batches."""
    everyone = [*before, *after]
    kept = [
        name
        for name in everyone[-1].extras
        if all(
            name in b.extras and b.extras[name].columns.bins == everyone[-1].extras[name].columns.bins for b in everyone
        )
    ]

    notes = tuple(
        f'"{name}" is left out, as some of these batches were counted without it or with other bins.'
        for name in [*policy.monitor.segments, *policy.monitor.features]
        if name not in kept
    )

    def period(batches: Sequence[Batch]) -> Period:
        name = batches[0].name + f" to {batches[-1].name}" * (len(batches) > 1)
        versions = sorted({batch.version for batch in batches if batch.version})
        return Period(
            name,
            replace(pooled([batch.tally for batch in batches]), notes=notes),
            {column: pooled([b.extras[column] for b in batches]) for column in kept},
            versions,
        )

    segments = [name for name in kept if name in policy.monitor.segments]
    return explain_periods(
        period(before),
        period(after),
        segments,
        policy.data.favorable,
        policy.data.reference,
        policy.gate.confidence,
        pair,
    )


def described(policy: Policy, store: Store, condition: Json, latest: str) -> Json:
    """An alert's content: its batch by name and, for a statistical one, what moved and why."""
    alert = {key: value for key, value in condition.items() if key not in ("at", "since", "check")}
    alert["batch"] = store.between(condition["at"], condition["at"] + 1)[0].name if "at" in condition else latest
    if "since" not in condition:
        return alert
    since, end = condition["since"], condition["at"] + 1
    before, after = store.between(max(since - _WINDOW, 0), since), store.between(max(since, end - _WINDOW), end)
    limit = next(check.limit for check in checks_of(policy) if check.key == condition["check"])
    names = [group_name(condition[key]) for key in ("group", "reference")]
    good = "selection_rate" if policy.data.favorable == "positive" else "non_selection_rate"
    metric = "favorable_rate" if condition["metric"] == good != limit.criterion else condition["metric"]
    what = title_of(metric)
    kind, bound = limit.bound
    if condition["kind"] == "breach":
        text = (
            f"The {what} for {names[0]} is "
            + (f"under {bound:g} times" if kind != "max_difference" else f"more than {bound:g} below")
            + f" that for {names[1]}"
        )
    else:
        text = f"The {what} for {names[0]} has fallen against that for {names[1]}, compared with earlier batches"
    recent = pooled([batch.tally for batch in after])
    alert |= {"since": after[0].name, "text": f"{text}, probably since {after[0].name}.", "explanation": None}
    if (
        before
        and isinstance(METRICS.get(condition["metric"]), Rate)
        and recent.columns.decided
        and not recent.columns.task
    ):
        try:
            alert["explanation"] = explained(policy, before, after, condition | {"metric": metric}).to_dict()
        except InputError as error:  # The alert matters more than its explanation.
            alert["text"] += f" It cannot be explained: {error}"
    return alert


def over_time(policy: Policy, batches: Sequence[Batch], today: datetime.date) -> Json:
    """The dashboard's series, the labels by age of cohort, and the last quarter."""
    step = -(-len(batches) // _MOST_POINTS)
    runs = [batches[max(end - step, 0) : end] for end in range(len(batches), 0, -step)][::-1]
    series = [
        {
            "batches": [batch.name for batch in run],
            "version": run[-1].version,
            "n": sum(batch.tally.n for batch in run),
            "estimates": [r["estimate"] for r in readings(policy, run)],
        }
        for run in runs
    ]
    start = (datetime.date.fromisoformat(batches[-1].day) - datetime.timedelta(_QUARTER)).isoformat()
    recent = [batch for batch in batches if batch.day > start]
    quarter = {
        "batches": [batch.name for batch in recent],
        "n": sum(batch.tally.n for batch in recent),
        "limits": readings(policy, recent),
    }
    versions = [
        {"version": version, "from": next(run).name}
        for version, run in itertools.groupby(batches, lambda batch: batch.version)
    ]
    return {"series": series, "versions": versions, "quarter": quarter, "labelled": _labelled(policy, batches, today)}


def _labelled(policy: Policy, batches: Sequence[Batch], today: datetime.date) -> list[Json]:
    people: Counter[tuple[int, str, str]] = Counter()
    labelled: Counter[tuple[int, str, str]] = Counter()
    names: dict[str, str | None] = {}
    for batch in batches if policy.data.label else ():
        age = int(
            np.searchsorted(list(_AGES.values()), (today - datetime.date.fromisoformat(batch.day)).days, side="right")
        )
        cells = batch.tally.cells
        known = batch.tally.has_label()
        for name in policy.columns.groups:
            key = cells.keys[name]
            for level, everyone, some in zip(
                key.levels, key.totals(cells.sums["n"]), key.totals(cells.sums["n"] * known), strict=True
            ):
                names.setdefault(fold(level), level)
                people[age, name, fold(level)] += int(everyone)
                labelled[age, name, fold(level)] += int(some)
    return [
        {
            "age": list(_AGES)[age],
            "group": {name: names[level]},
            "n": size,
            "labelled_share": labelled[age, name, level] / size,
        }
        for (age, name, level), size in sorted(people.items())
        if size
    ]
