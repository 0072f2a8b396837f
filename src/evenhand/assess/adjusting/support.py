"""Whether the data can bear an adjusted gap: overlap, separation, and factors that restate the group or the outcome."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from evenhand.assess.adjusting.model import Layout, Model, is_exact
from evenhand.assess.adjusting.terms import events_in
from evenhand.data.cells import Factor
from evenhand.errors import plural
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.model_matrix import inverse_of
from evenhand.stats.sandwich import Sample

LEAST_OVERLAP = 0.1
THIN_OVERLAP = 0.3
FEWEST_PEOPLE = 5
_EVENTS_PER_COLUMN = 2
_SEPARATED = 100.0
"""The variance of a log odds ratio above which it rests on no doubtful decision at all."""
_RESTATES_DECISION, _RESTATES_AMOUNT = 0.9, 0.98
"""The share of the outcome's variance from which one factor may be the outcome itself."""
_ALL_OF_A_SIDE, _FEW_OF_THE_OTHER = 0.99, 0.15
_LEAVE_IT_OUT = "If it records the outcome, or was filled in afterwards, it hides any gap: leave it out."
_SCORE_BINS = 4096


@dataclass(frozen=True)
class Support:
    """The checks on one attribute's model."""

    sample: Sample
    reference: int
    layout: Layout

    @functools.cached_property
    def _inverse(self) -> Floats:
        """That of the Gram matrix of the constant and the factors."""
        return inverse_of(self.layout.gram, self._without_groups(self.layout))

    def _without_groups(self, layout: Layout) -> Bools:
        kept = layout.kept.copy()
        kept[: self.sample.groups] = False
        kept[self.reference] = True
        return kept

    @functools.cached_property
    def _levels(self) -> dict[str, Factor]:
        return {term.name: term.levels(self.sample.count) for term in self.layout.terms}

    @property
    def _columns(self) -> int:
        return int(self.layout.kept[self.sample.groups :].sum())

    def overlap(self, group: int) -> float:
        """The area under both groups' densities of the score that best tells them apart, which is 1 less their KS gap.

        The score is the linear discriminant on the model's columns, less each person's own pull on it.
        """
        sample, matrix = self.sample, self.layout.matrix
        signs = np.zeros(sample.groups)
        signs[group] = 1 / sample.group_weights[group]
        signs[self.reference] = -1 / sample.group_weights[self.reference]
        contrast = signs[sample.group] * sample.weight
        score = matrix.times(self._inverse @ matrix.totals(contrast))
        score -= sample.own_total(contrast) * self._columns / sample.weight.sum()
        # Outliers in a factor must not squeeze everyone else into one bin.
        low, high = np.quantile(score[contrast != 0], [0.001, 0.999])
        bins = ((score.clip(low, high) - low) * (_SCORE_BINS / max(high - low, 1e-9))).astype(np.intp)
        return float(np.clip(1 + np.cumsum(np.bincount(bins, contrast)).min(), 0, 1))

    def is_identified(self, group: int) -> bool:
        """Whether any comparison is left once the factors and the other groups are held fixed."""
        lost = [g for g in np.flatnonzero(self.sample.group_weights) if not self.layout.kept[g]]
        if not lost or group in lost:
            return not lost
        gram = self.layout.gram
        stands_in_for_lost = inverse_of(gram, self.layout.kept)[group] @ gram[:, lost]
        return bool(np.abs(stands_in_for_lost).max() < 1e-4)

    def what_divides(self, group: int) -> str:
        """A sentence on the factor that most tells a group from the reference."""
        sample = self.sample
        common = {}
        for name, key in self._levels.items():
            shares = [key.totals(sample.weight * (sample.group == g)) for g in (group, self.reference)]
            common[name] = np.minimum(*(share / share.sum() for share in shares)).sum()
        name = min(common, key=lambda name: common[name])
        if common[name] < LEAST_OVERLAP:
            return f'"{name}" alone tells them apart. If it is the group under another name, leave it out.'
        return f'They differ most in "{name}".'

    def too_few_events(self) -> str | None:
        """Why the model is too large for the data, if it is."""
        events = events_in(self.sample)
        if events >= _EVENTS_PER_COLUMN * (self._columns + 1):
            return None
        whose = " with the rarer decision" if self.sample.is_binary else ""
        return (
            f"The factors take {plural(self._columns, 'term')}, which is too many for "
            f"{plural(events, 'person', 'people')}{whose}. {self._how_to_shrink(events)}"
        )

    def _how_to_shrink(self, events: float) -> str:
        """A sentence on the factor that takes the most terms."""
        sizes = [int(self.layout.kept[columns].sum()) for columns in self.layout.owned]
        size = max(sizes)
        term = self.layout.terms[sizes.index(size)]
        room = int(events / _EVENTS_PER_COLUMN) - 1
        if size <= 1 or self._columns - size >= room:
            return f'There is room for {max(room, 0):,}. Use fewer factors: "{term.name}" takes the most, {size:,}.'
        if isinstance(term.feature, Factor):
            fix = "merge its values into a few broad categories in the data"
        else:
            fix = "make it a straight line"
        return f'"{term.name}" takes {size:,} of them. Leave it out, or {fix}.'

    def separation(self, model: Model, group: int) -> str | None:
        """Why the fit gives no finite estimate for a group, if it does not."""
        sample, fit = self.sample, model.fit
        if not sample.is_binary:
            if not is_exact(sample, fit) or abs(fit.coefficients[group]) > 1e-6 * sample.outcome.std():
                return None
            return f"The factors determine the amount exactly, so nothing is left to compare. {self.restatement or ''}"
        if not fit.converged:
            return "The fit does not settle, as happens when it separates. Use fewer factors or categories."
        doubtful = sample.by_group(sample.count * fit.slope)
        variance = fit.inverse[group, group] * sample.group_weights[group] / sample.by_group(sample.count)[group]
        if variance < _SEPARATED and min(doubtful[group], doubtful[self.reference]) > 1 / _SEPARATED:
            return None
        if doubtful.sum() < 1 / _SEPARATED:
            return f"The fit separates: it predicts every decision without error. {self._what_decides(model.layout)}"
        return "The fit separates: among people with like factors, one of the two groups always got the same decision."

    def _what_decides(self, layout: Layout) -> str:
        """A sentence on whether a fit without error needs to know the group."""
        without_groups = replace(layout, kept=self._without_groups(layout)).fit(self.sample)
        if self.sample.count @ without_groups.slope < 1 / _SEPARATED:
            return self.restatement or "It needs only the factors to do so."
        return "It cannot do so without knowing the group, so check whether the groups were held to different rules."

    def restating(self, model: Model) -> str | None:
        """`restatement`, which is looked for only if the whole model explains much of the outcome."""
        sample = self.sample
        left = sample.weight @ (sample.outcome - model.fit.mean) ** 2
        if left >= 0.6 * (sample.weight @ self._centred**2):
            return None
        return self.restatement or self._marking_a_decision

    @functools.cached_property
    def _marking_a_decision(self) -> str | None:
        """A sentence on a factor that has one value for all with one decision, as a rate of 0 on denied files does."""
        sample = self.sample
        if not sample.is_binary:
            return None
        sides = sample.count * sample.outcome, sample.count * (1 - sample.outcome)
        for name, key in self._levels.items():
            first, second = (key.totals(side) / side.sum() for side in sides)
            for own, others in ((first, second), (second, first)):
                usual = own.argmax()
                if own[usual] >= _ALL_OF_A_SIDE and others[usual] <= _FEW_OF_THE_OTHER:
                    return (
                        f'"{name}" has one value for {own[usual]:.0%} of people with one decision, and for '
                        f"{others[usual]:.0%} of the others. {_LEAVE_IT_OUT}"
                    )
        return None

    @functools.cached_property
    def _centred(self) -> Floats:
        return np.asarray(self.sample.outcome - np.average(self.sample.outcome, weights=self.sample.weight))

    @functools.cached_property
    def restatement(self) -> str | None:
        """A sentence on a factor that all but gives the outcome by itself, if there is one."""
        sample = self.sample
        people, total = sample.count.sum(), sample.weight @ self._centred**2
        explained = {}
        for term in self.layout.terms:
            key = self._levels[term.name]
            weights = key.totals(sample.weight)
            between = (key.totals(sample.weight * self._centred) ** 2 / np.maximum(weights, 1e-300)).sum()
            spare = people - np.count_nonzero(weights)
            shares = [1 - (1 - between / total) * (people - 1) / spare if spare >= FEWEST_PEOPLE else 0.0]
            if term.line is not None and term.line.any():
                product = sample.weight @ (term.line * self._centred)
                shares.append(product**2 / (total * (sample.weight @ term.line**2)))
            explained[term.name] = min(max(shares), 1.0)
        name = max(explained, key=lambda name: explained[name])
        if explained[name] < (_RESTATES_DECISION if sample.is_binary else _RESTATES_AMOUNT):
            return None
        return f'"{name}" alone accounts for {explained[name]:.0%} of the variation in the outcome. {_LEAVE_IT_OUT}'
