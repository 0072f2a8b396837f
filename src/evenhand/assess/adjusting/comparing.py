"""The groups of one attribute, each against the reference, before and after the factors."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.adjusting.model import Contrast, Layout, Model, raw_gap
from evenhand.assess.adjusting.results import AdjustedEffect, FactorForm, Form, MissingFactor
from evenhand.assess.adjusting.support import FEWEST_PEOPLE, LEAST_OVERLAP, THIN_OVERLAP, Support
from evenhand.assess.adjusting.terms import Term, terms_of
from evenhand.data.rows import Feature, Rows, blanks_in, take
from evenhand.data.tally import DECISION
from evenhand.errors import InputError, quoted
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate, Group, finite
from evenhand.stats.bounds import Bools
from evenhand.stats.sandwich import Residuals, Sample

MOST_GROUPS = 200
_MANY_LACKING = 0.2
"""The share of a group that may be left out for missing factors without a caution."""


@dataclass(frozen=True)
class Factors:
    """The legitimate factors, and how to take them."""

    values: Mapping[str, Feature]
    linear: Sequence[str]
    keep_missing: Sequence[str]

    @functools.cached_property
    def blanks(self) -> dict[str, Bools]:
        """The rows that lack each factor, for the factors that some lack."""
        found = {}
        for name, feature in self.values.items():
            blank = blanks_in(feature)
            if blank.any():
                found[name] = blank
        return found

    @property
    def required(self) -> list[str]:
        """The factors for lack of which some rows are left out."""
        return [name for name in self.blanks if name not in self.keep_missing]


@dataclass(frozen=True)
class Attribute:
    """The people whose group is known. Groups are named by their positions in `grouping`."""

    rows: Rows
    factors: Factors
    grouping: Grouping
    reference: int

    @classmethod
    def of(cls, rows: Rows, factors: Factors, by: Sequence[str], reference: Group) -> "Attribute":
        """Without a `reference` for the columns `by`, the largest group is the reference."""
        grouping = Grouping.of(rows.cells, by)
        if grouping.size > MOST_GROUPS:
            raise InputError(
                f"{quoted(by)} has {grouping.size:,} groups, over the limit of {MOST_GROUPS}. Merge some, or choose "
                f"some with --where."
            )
        sizes = np.bincount(grouping.index, rows.cells.sums["n"]) * grouping.known
        wanted = {name: reference.get(name) for name in by}
        groups = grouping.groups()
        is_given = None not in wanted.values() and wanted in groups
        return cls(rows, factors, grouping, groups.index(wanted) if is_given else int(sizes.argmax()))

    @functools.cached_property
    def _known(self) -> Bools:
        return np.asarray(self.grouping.known[self.grouping.index] & (self.rows.cells.sums["w"] > 0))

    @functools.cached_property
    def _complete(self) -> Bools:
        complete = self._known.copy()
        for name in self.factors.required:
            complete &= ~self.factors.blanks[name]
        return complete

    @functools.cached_property
    def everyone(self) -> Sample:
        sums = self.rows.cells.sums
        is_binary = DECISION in self.rows.cells.keys
        outcome = self.rows.outcome(DECISION) if is_binary else sums["score"]
        people_per_weight = sums["n"].sum() / sums["w"].sum()
        weight = sums["w"] * people_per_weight
        grouping = self.grouping
        whole = Sample(outcome, is_binary, grouping.index, grouping.size, sums["n"], weight, self.rows.clusters)
        return whole.where(self._known)

    @functools.cached_property
    def compared(self) -> Sample:
        """Those who have every factor."""
        return self.everyone.where(self._complete[self._known])

    @property
    def others(self) -> list[int]:
        """The groups that are held against the reference."""
        return [g for g in np.flatnonzero(self.everyone.group_weights).tolist() if g != self.reference]

    @functools.cached_property
    def _support(self) -> Support:
        values = dict(self.factors.values)
        if not self._complete.all():
            values = {name: take(feature, self._complete) for name, feature in values.items()}
        terms = terms_of(values, self.factors.linear, self.compared)
        return Support(self.compared, self.reference, Layout.of(terms, self.compared, self.reference))

    @functools.cached_property
    def _model(self) -> Model:
        return Model.of(self._support.layout, self.compared, self.reference)

    @functools.cached_property
    def _overlaps(self) -> dict[int, float]:
        return {g: self._support.overlap(g) for g in self.others if self._too_little(g) is None}

    @functools.cached_property
    def _around_means(self) -> tuple[Residuals, Residuals | None]:
        """Of everyone, and of those compared if they are fewer."""
        is_fewer = self.compared is not self.everyone and len(self.compared.outcome) > 0
        return Residuals.of_means(self.everyone), Residuals.of_means(self.compared) if is_fewer else None

    def _name(self, group: int) -> str:
        return group_name(self.grouping.group(group))

    def _lacking(self, group: int) -> float:
        """The share of a group that is left out for missing factors."""
        everyone, compared = self.everyone, self.compared
        return float(1 - compared.by_group(compared.count)[group] / everyone.by_group(everyone.count)[group])

    def _too_little(self, group: int) -> str | None:
        """Why there is nothing to fit for a group, if there is not."""
        sample = self.compared
        advice = ""
        if sample is not self.everyone:
            advice = f" People who lack {quoted(self.factors.required)} were left out: check who they are."
        for side in (group, self.reference):
            if sample.people[side] < FEWEST_PEOPLE:
                return f"Fewer than {FEWEST_PEOPLE} people of {self._name(side)} can be compared.{advice}"
        if sample.outcome.min() == sample.outcome.max():
            return f"Everyone who can be compared has the same outcome.{advice}"
        return None

    def why_withheld(self, group: int) -> str | None:
        """Why a group gets no adjusted gap, if it gets none."""
        return self._reasons[group]

    @functools.cached_property
    def _reasons(self) -> dict[int, str | None]:
        return {group: self._obstacle(group) for group in self.others}

    def _obstacle(self, group: int) -> str | None:
        if reason := self._too_little(group):
            return reason
        support, sample = self._support, self.compared
        if reason := support.too_few_events():
            return reason
        if self._overlaps[group] < LEAST_OVERLAP or not support.is_identified(group):
            return (
                "The two groups hardly overlap in the factors, so there are too few like people to compare. "
                + support.what_divides(group)
            )
        for side in (group, self.reference):
            if sample.is_binary and not 1e-12 < sample.means[side] < 1 - 1e-12:
                return f"The fit separates: everyone of {self._name(side)} who was compared got the same decision."
        reason = support.separation(self._model, group)
        return reason and reason.strip()

    def adjusted_gap(self, group: int) -> Contrast:
        """For a group whose gap is not withheld."""
        return self._model.marginal_effect(group)

    def cautions(self, group: int, max_missing_share: float | None = None) -> list[str]:
        """Reasons to distrust a gap that is not withheld. A policy says how many people may lack a factor."""
        most_lacking = _MANY_LACKING if max_missing_share is None else max_missing_share
        found = []
        if self._overlaps[group] < THIN_OVERLAP:
            found.append(
                f"The factors of {self._name(group)} and {self._name(self.reference)} overlap by only "
                f"{self._overlaps[group]:.0%}, so the gap rests on few like people. {self._support.what_divides(group)}"
            )
        if restatement := self._support.restating(self._model):
            found.append(restatement)
        if max(self._lacking(group), self._lacking(self.reference)) > most_lacking + 1e-12:
            worst = max([*self.others, self.reference], key=self._lacking)
            rule = "" if max_missing_share is None else f" max_missing_share allows {100 * max_missing_share:g}%."
            found.append(
                f"People who lack a factor ({quoted(self.factors.required)}) were not compared, and the adjusted gap "
                f"does not speak for them. The share is highest for {self._name(worst)}, at {self._lacking(worst):.0%}."
                f"{rule}"
            )
        return found

    def effect(self, group: int, alpha: float, comparisons: int) -> AdjustedEffect:
        """All that is known of one group, which is one of `comparisons`."""
        reason = self.why_withheld(group)
        adjusted = odds_ratio = Estimate(None, reason=reason)
        established = False
        if reason is None:
            gap = self.adjusted_gap(group)
            adjusted = gap.estimate(alpha)
            low, high = gap.ends(alpha / 2 / comparisons)
            established = low > 0 or high < 0
        if not self.compared.is_binary:
            odds_ratio = Estimate(None, reason="An amount has no odds.")
        elif reason is None:
            odds_ratio = self._model.odds_ratio(group, alpha)
        of_everyone, of_compared = self._around_means
        return AdjustedEffect(
            group=self.grouping.group(group),
            reference=self.grouping.group(self.reference),
            n=int(self.everyone.by_group(self.everyone.count)[group]),
            n_reference=int(self.everyone.by_group(self.everyone.count)[self.reference]),
            compared=int(self.compared.by_group(self.compared.count)[group]),
            raw=self._raw(of_everyone, group, alpha),
            raw_compared=None if of_compared is None else self._raw(of_compared, group, alpha),
            adjusted=adjusted,
            odds_ratio=odds_ratio,
            established=established,
            overlap=self._overlaps.get(group),
            cautions=() if reason else tuple(self.cautions(group)),
            mean=finite(self.everyone.means[group]),
            reference_mean=finite(self.everyone.means[self.reference]),
        )

    def _raw(self, residuals: Residuals, group: int, alpha: float) -> Estimate:
        sample = residuals.sample
        fewest = 1 if sample.is_binary else 2
        if min(sample.people[group], sample.people[self.reference]) < fewest:
            return Estimate(None, reason="There are too few people to compare.")
        return raw_gap(residuals, group, self.reference).estimate(alpha)

    def forms(self) -> list[FactorForm]:
        """How each factor entered the model, if one was fitted."""
        if all(self.why_withheld(group) for group in self.others):
            return []
        layout = self._model.layout
        widths = [int(layout.kept[owned].sum()) for owned in layout.owned]
        return [
            FactorForm(
                attribute=" & ".join(self.grouping.keys),
                factor=term.name,
                form=_form_of(term, columns),
                columns=columns,
                cuts=tuple(sorted(term.cuts)),
            )
            for term, columns in zip(layout.terms, widths, strict=True)
        ]

    def missing_factors(self) -> list[MissingFactor]:
        """Who lacks each factor, by group."""
        sample = self.everyone
        sizes = sample.by_group(sample.count)
        found = []
        for name, blank in self.factors.blanks.items():
            lacking = sample.by_group(sample.count * blank[self._known])
            found += [
                MissingFactor(
                    factor=name,
                    group=self.grouping.group(group),
                    n=int(lacking[group]),
                    share=float(lacking[group] / sizes[group]),
                    kept=name in self.factors.keep_missing,
                )
                for group in np.flatnonzero(sizes).tolist()
            ]
        return found


def _form_of(term: Term, columns: int) -> Form:
    if not columns:
        return "redundant"
    if term.line is None:
        return "categories"
    return "curve" if term.bends and columns > 1 else "line"
