"""`evenhand.impact`: adverse-impact tables, for auditors who have decisions and no model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.auditing.strata import within_strata
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.rows import load_rows
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, listing, option, plural, quoted
from evenhand.govern.membership import by_probability
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.criteria import FOUR_FIFTHS, below_four_fifths, verdict
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping, group_name
from evenhand.output import PathLike, write_csv
from evenhand.parts import Estimate, Json, finite
from evenhand.result import DictRecord, check_confidence, dict_heading, flat_record
from evenhand.stats.gaps import pair_tail
from evenhand.stats.rates import rate_bounds
from evenhand.stats.tables import fisher_p_value, pooled_z

_MOST_STRATA, _SMALL_REFERENCE = 1000, 30
_EEO1 = {
    "Hispanic or Latino": r"^(?!.*\b(not|non)\b).*(hispanic|latin)",
    "White": r"white|caucasian",
    "Black or African American": r"black|african",
    "Native Hawaiian or Pacific Islander": r"hawaii|pacific",
    "Asian": r"\basian",
    "Native American or Alaska Native": r"alaska|native american|american indian",
    "Two or More Races": r"two|2|multi",
}


class Impact(DictRecord):
    """The result of `evenhand.impact`."""

    kind = "impact"

    def to_csv(self, path: PathLike) -> None:
        """Every table's rows in one file, in which no cell can become a formula."""
        rows = [
            {
                "table": table["rule"],
                "stratum": group_name(table["stratum"] or {}),
                "compared_with": group_name(table["reference"] or {}),
            }
            | flat_record(row)
            | {"unknown": table["unknown"], "median_score": self.data["median"]}
            for table in self.data["tables"]
            for row in table["groups"]
        ] + [
            {"table": "probabilities"} | flat_record(row) | {"median_score": self.data["median"]}
            for row in self.data["probabilities"]
        ]
        header = list(dict.fromkeys(name for row in rows for name in row))
        header.sort(key=lambda name: (name not in ("table", "stratum", "compared_with", "by"), name[:6] != "group_"))
        write_csv(path, header, ([row.get(name) for name in header] for row in rows))


def impact(
    data: Any,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    sex: str | None = None,
    race: str | None = None,
    min_share: float = 0,
    probabilities: Names = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Impact:
    """The four-fifths table with its tests, the tables of New York City's Local Law 144, and inferred groups.

    Parameters
    ----------
    groups : list of str
        Each gets a four-fifths table, pooled and within each stratum of `control`.
    favorable : {"positive", "negative"}
        Which decision is being selected.
    sex, race : str
        The two columns of Local Law 144. Giving them adds its three tables, pooled and within each stratum.
    min_share : float
        In those tables, a category under this share of the data keeps its rate but has no ratio. Up to 0.02.
    probabilities : list of str
        Columns with each person's chance of being in a group, such as BISG's.
    **options
        Those of `evenhand.tally`, but for a label, a weight and a task. With a `score` and no threshold, being
        selected is having a score on the good side of the whole sample's median.

    Examples
    --------
    >>> data = {"g": list("aabb"), "hired": [1, 0, 1, 0], "n": [12, 28, 48, 32]}
    >>> row = impact(data, "g", decision="hired", count="n", favorable="positive").to_dict()["tables"][0]["groups"][0]
    >>> row["ratio"]["value"], row["shortfall"]["to_parity"]
    (0.5, 12.0)
    """
    alpha, chances = check_confidence(confidence), names_of(probabilities)
    if check_favorable(favorable) is None:
        raise InputError(f"Say which decision counts as being selected: {option('favorable', 'positive')}")
    if (sex is None) != (race is None) or (sex and chances) or not 0 <= min_share <= 0.02:
        raise InputError(
            "Local Law 144 needs both --sex and --race, takes no inferred groups, and allows a min_share up to 0.02."
        )
    law = [sex, race] if sex and race else []
    columns = Columns.for_job("impact", groups=[*names_of(groups), *law], **options)
    law = [columns.spelled(name) for name in law]
    compared = [columns.spelled(name) for name in names_of(groups)]
    _refuse_unusable(columns, law, chances, min_share)
    for name in reference or ():
        if fold(name) not in map(fold, compared):
            raise InputError(
                f'reference names "{name}", but applies only to the four-fifths table of a --group. '
                f"Add {flags('group', name)}, or leave reference out."
            )
    settings = columns.to_dict() | {
        "threshold": columns.threshold,
        "favorable": favorable,
        "confidence": confidence,
        "min_share": min_share,
    }
    source = open_table(data, columns, chances)
    median = None
    if columns.score is not None and not columns.decided:
        median, above = _median(source, columns)
        high_is_good = (favorable == "positive") != (columns.score_direction == "opposite")
        # People at the median are not selected, whichever side is the good one.
        columns = replace(columns, threshold=above if high_is_good else median)
    found: Json = {"median": median, "tables": [], "strata": [], "probabilities": []}
    if chances:
        loaded = load_rows(source, columns, chances)
        found["probabilities"] = by_probability(loaded, favorable == "positive", alpha)
        notes, rows = loaded.notes, len(loaded)
        reading = describe_reading(columns, loaded.cells, loaded.account, favorable)
    if columns.groups or not chances:
        tally = tally_of(source, columns, binned=False)
        tables = _Tables(tally, favorable == "positive", alpha)
        chosen, notes, rows = reference_groups(tally, reference), list(tally.notes), tally.rows
        reading = describe_reading(columns, tally.cells, tally.account, favorable)
        for name in compared:
            found["tables"] += tables.stratified("four_fifths", [name], chosen)
            if columns.control:
                found["strata"].append(within_strata(tally, [name], favorable, chosen, alpha))
        if law:
            for by in ([law[0]], [law[1]], law):
                found["tables"] += tables.stratified("local_law_144", by, {}, min_share)
            notes += _eeo1_notes(law[1], list(filter(None, tally.cells.keys[law[1]].levels)))
        notes += _small_reference_notes(found["tables"], chosen)
    return Impact(dict_heading({"files": source.files()}, settings, rows, notes, reading) | found)


def _refuse_unusable(columns: Columns, law: Sequence[str], chances: Sequence[str], min_share: float) -> None:
    """Refuse options that the tables which were asked for would have to ignore."""
    if law and columns.decision is not None and columns.score is not None:
        raise InputError(
            "Local Law 144 tables are of decisions or of scores, and both were given. Run once with only "
            f"{option('decision', columns.decision)} for selection rates, and once with only "
            f"{option('score', columns.score)} for scoring rates."
        )
    if law and law[0] == law[1]:
        raise InputError(f'--sex and --race both name "{law[0]}". Give each its own column.')
    if min_share and not law:
        raise InputError("min_share is for the tables of Local Law 144. Give --sex and --race too, or leave it out.")
    if chances and columns.control:
        raise InputError(
            "Groups that are known as probabilities cannot be compared within strata. Leave control out, or take "
            f"one stratum at a time: {option('where', {columns.control[0]: ['VALUE']})}"
        )
    if chances and not columns.decided and columns.score is None:
        raise InputError(f"Say what was decided: {option('decision', 'approved')}, or --score.")


def _median(source: Any, columns: Columns) -> tuple[float, float]:
    """The whole sample's median score, and a threshold that only scores above it meet."""
    sums = load_rows(source, columns).cells.sums
    order = np.argsort(sums["score"])
    scores, people = sums["score"][order], np.cumsum(sums["n"][order])
    median = float(
        scores[np.searchsorted(people, [(people[-1] + 1) // 2, people[-1] // 2 + 1]).clip(max=len(scores) - 1)].mean()
    )
    return median, float(scores[scores > median].min(initial=abs(scores[-1]) * 2 + 1))


def _small_reference_notes(tables: Sequence[Json], chosen: Mapping[str, str]) -> list[str]:
    """Where the highest rate, which every ratio is divided by, rests on few people."""
    advice = {
        "four_fifths": ("four-fifths", "--reference picks another group; --min-share is for Local Law 144 only."),
        "local_law_144": ("Local Law 144", "--min-share 0.02 passes over categories under 2% of a table's people."),
    }
    notes = []
    for rule, (title, fix) in advice.items():
        small = [
            f"{group_name(row['group'])} ({plural(row['n'], 'person', 'people')}"
            + (f" in {stratum_name(table['stratum'])})" if table["stratum"] else ")")
            for table in sorted(tables, key=lambda table: bool(table["stratum"]))
            for row in table["groups"]
            if table["rule"] == rule and row["group"] == table["reference"] and row["n"] < _SMALL_REFERENCE
            if len(table["groups"]) > 1 and not (rule == "four_fifths" and row["group"].items() <= chosen.items())
        ]
        if small:
            notes.append(
                f"In {plural(len(small), title + ' table')}, the ratios are to a highest rate that rests on fewer "
                f"than {_SMALL_REFERENCE} people, so they are unsteady: {listing(small, 4)}. {fix}"
            )
    return notes


def stratum_name(stratum: Mapping[str, str | None]) -> str:
    """A stratum with its columns, as in "job = clerk"."""
    return ", ".join(f"{name} = {'(missing)' if value is None else value}" for name, value in stratum.items())


def _eeo1_notes(column: str, values: Sequence[str]) -> list[str]:
    def matches(pattern: str, value: str) -> bool:
        return bool(re.search(pattern, value, re.I))

    absent = [name for name, pattern in _EEO1.items() if not any(matches(pattern, value) for value in values)]
    strange = [value for value in values if sum(matches(pattern, value) for pattern in _EEO1.values()) != 1]
    notes = []
    if absent:
        notes.append(f"No value looks like these EEO-1 categories: {quoted(absent)}.")
    if strange:
        notes.append(
            f"These values are not clearly one EEO-1 category: {quoted(strange)}. If one means unknown, say so, as in "
            f"{option('missing', {column: [strange[0]]})}."
        )
    return notes


class _Tables:
    def __init__(self, tally: Tally, positive: bool, alpha: float) -> None:
        self.tally, self.positive, self.alpha = tally, positive, alpha

    def stratified(
        self, rule: str, by: Sequence[str], reference: Mapping[str, str], min_share: float = 0
    ) -> list[Json]:
        """The pooled table, then one for each stratum."""
        cells, control = self.tally.cells, self.tally.columns.control
        strata = Grouping.of(cells, control)
        if strata.size > _MOST_STRATA:
            raise InputError(
                f"{strata.size:,} strata is over the limit of {_MOST_STRATA:,} tables. Use coarser controls."
            )
        found = [self.table(rule, cells, by, reference, min_share)]
        for i, stratum in enumerate(strata.groups() if control else []):
            found.append(
                self.table(rule, cells.where(strata.index == i), by, reference, min_share) | {"stratum": stratum}
            )
        return found

    def table(
        self, rule: str, cells: Cells, by: Sequence[str], reference: Mapping[str, str], min_share: float = 0
    ) -> Json:
        """Each group against the one with the highest rate, or the reference."""
        grouping = Grouping.of(cells, by)
        people = grouping.totals(cells.sums["n"])
        chosen = grouping.totals(
            cells.sums["n"] * cells.keys[DECISION].flags(lambda decision: decision == self.positive)
        )
        unknown = chosen[~grouping.known].sum(), (people - chosen)[~grouping.known].sum()
        listed = np.flatnonzero(grouping.known & (people > 0))
        x, n = chosen[listed], people[listed]
        groups, rated = [grouping.group(i) for i in listed.tolist()], n >= min_share * people.sum()
        found: Json = {
            "rule": rule,
            "by": list(by),
            "stratum": None,
            "reference": None,
            "unknown": int(sum(unknown)),
            "groups": [],
        }
        if not rated.any():
            return found
        wanted = {name: reference.get(name) for name in by}
        top = groups.index(wanted) if wanted in groups else int(np.argmax(x / n * rated - ~rated))
        each = rate_bounds(x, n - x, self.alpha / 2)
        # The highest group is picked from the data, so the ratios' intervals allow for every pair.
        joint = (
            each
            if wanted in groups
            else rate_bounds(x, n - x, min(float(pair_tail(self.alpha, len(x))), self.alpha / 2))
        )
        ratios, below = joint / joint[top], below_four_fifths(x, n, top)
        for i, group in enumerate(groups):
            row: Json = {"group": group, "n": int(n[i]), "selected": int(x[i]), "rate": estimate(each[i]).to_dict()}
            ratio = estimate(ratios[i], "Nobody was selected.") if i != top or not x[top] else Estimate(1.0, 1.0, 1.0)
            row["ratio"] = (
                ratio
                if rated[i]
                else Estimate(None, reason=f"The category is under {100 * min_share:g}% of the people.")
            ).to_dict()
            if rule == "four_fifths" and i != top:
                row |= {"below": bool(below[i]), "verdict": verdict(ratio.low, ratio.high, at_least=FOUR_FIFTHS)}
                row |= _pair(x[i], n[i], x[top], n[top], *unknown)
            found["groups"].append(row)
        return found | {"reference": groups[top]}


def _pair(x: float, n: float, top_x: float, top_n: float, unknown_in: float, unknown_out: float) -> Json:
    z, p_value = pooled_z(x, n, top_x, top_n)
    owed = {
        "same_total": n * (x + top_x) / (n + top_n),
        "to_parity": n * top_x / top_n,
        "to_four_fifths": 4 * n * top_x / (5 * top_n),
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        least = x / (n + unknown_out) / ((top_x + unknown_in) / (top_n + unknown_in))
        most = (x + unknown_in) / (n + unknown_in) / (top_x / (top_n + unknown_out))
    return {
        "z": finite(z),
        "p_value": finite(p_value),
        "fisher_p_value": fisher_p_value(x, n, top_x, top_n),
        "shortfall": {name: round(max(float(due - x), 0.0), 9) for name, due in owed.items()},
        "one_person_reverses": bool(x * top_n < top_x * n and (x + 1) * top_n > (top_x - 1) * n),
        "ratio_with_unknown": {"least": finite(least), "most": finite(most)},
    }
