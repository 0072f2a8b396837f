"""A gap traced through the model that made it, so that an input which the model ignores gets none of it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from evenhand.assess.causes.channels import largest_first
from evenhand.assess.causes.gap_parts import Contrast, Gap, SampledParts
from evenhand.assess.causes.models import AppliedModel
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import GapChannels, Method, Scale
from evenhand.data.cells import Factor
from evenhand.data.values import fold
from evenhand.parts import Estimate
from evenhand.stats.bounds import Floats, Ints

_ROWS_FOR_TREES = 10_000
_ROWS_FOR_LINEAR = 100_000
_ROWS_TO_VERIFY = 200
_MOST_PREDICTIONS = 400_000
_FEWEST_PAIRS = 2_000
_MOST_PAIRS = 20_000
_LEAST_PRECISE_CHANCE = 1e-3
_NOTHING = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class _Additive:
    """A raw score that is a constant plus one contribution from each input."""

    method: Method
    scale: Scale
    margin: Callable[[Any], Floats]
    contributions: Callable[[Any], Any]
    rows_per_group: int


@dataclass(frozen=True)
class Attribution:
    """Splits a model's gaps among its inputs. `order` is every row, person by person in a random order."""

    applied: AppliedModel
    people: People
    order: Ints
    alpha: float
    seed: int
    _contributions: dict[tuple[str, int], Floats] = field(default_factory=dict)

    def between(
        self, name: str, key: Factor, pair: tuple[int, int], features: Iterable[str], gains: Mapping[str, Estimate]
    ) -> GapChannels:
        """The gap between two levels, with a part for each input and 0 for any other of the `features`."""
        gap = outcome_gap = Gap.of(self.applied.outcomes, key, pair, self.people, self.alpha)
        decides = self.applied.rule.decides
        additive = self._additive
        if additive is None:
            sample = self._sampled_shapley(key, pair)
        else:
            gap = Gap.of(self._margins, key, pair, self.people, self.alpha)
            sample = self._exact(additive, name, key, pair)

        spelled = {fold(feature): feature for feature in features}
        parts = dict.fromkeys(spelled.values(), _NOTHING)
        for feature, part in zip(self.applied.inputs, gap.split(sample), strict=True):
            parts[spelled.get(fold(feature), feature)] = part
        return GapChannels(
            group=name,
            highest=key.levels[pair[0]],
            lowest=key.levels[pair[1]],
            rows=gap.rows,
            rows_of_highest=int(np.count_nonzero(key.codes == pair[0])),
            sampled_rows=sample.rows_used,
            method=additive.method if additive else "sampled",
            share=decides and not additive,
            scale=additive.scale if additive else None,
            positive_class=self.applied.model.positive_class,
            gap=gap.whole(),
            decision_gap=outcome_gap.whole() if decides and additive else None,
            unexplained=_NOTHING,
            features=largest_first(parts, gains),
        )

    @property
    def _sign(self) -> int:
        return 1 if self.applied.model.scores_the_positive_class else -1

    @functools.cached_property
    def _additive(self) -> _Additive | None:
        """The model's own contributions, if it has some and they do add up to its score."""
        additive = _additive_form(self.applied)
        if additive is None:
            return None
        table = self.applied.table(self.order[:_ROWS_TO_VERIFY])
        contributions = additive.contributions(table)
        if contributions is None:
            return None
        margin = additive.margin(table)
        constant = margin - contributions.sum(axis=1)
        return additive if np.ptp(constant) <= 1e-4 * np.abs(margin).max() else None

    @functools.cached_property
    def _margins(self) -> Floats:
        """Each row's raw score for the positive class. Where it can be read off the score, no second call is made."""
        additive = self._additive
        assert additive is not None
        scores = self.applied.scores
        margins = np.full(len(scores), np.nan)
        if additive.scale == "log-odds":
            is_precise = np.minimum(scores, 1 - scores) > _LEAST_PRECISE_CHANCE
            margins[is_precise] = logit(scores[is_precise])
        unknown = np.flatnonzero(np.isnan(margins))
        if len(unknown):
            margins[unknown] = self._sign * additive.margin(self.applied.table(unknown))
        return margins

    def _first_rows(self, key: Factor, level: int, most: int) -> Ints:
        return np.asarray(self.order[key.codes[self.order] == level][:most])

    def _exact(self, additive: _Additive, name: str, key: Factor, pair: tuple[int, int]) -> SampledParts:
        """Each part is the gap in the mean of one input's contribution."""
        samples = [self._first_rows(key, level, additive.rows_per_group) for level in pair]
        for level, rows in zip(pair, samples, strict=True):
            if (name, level) not in self._contributions:
                self._contributions[name, level] = self._sign * additive.contributions(self.applied.table(rows))
        contributions = np.vstack([self._contributions[name, level] for level in pair])
        rows = np.concatenate(samples)
        contrast = Contrast(key.codes[rows] == pair[0], key.codes[rows] == pair[1])
        influence = np.column_stack([contrast.influence(column) for column in contributions.T])
        return SampledParts(contrast.weights @ contributions, influence, (rows,))

    def _sampled_shapley(self, key: Factor, pair: tuple[int, int]) -> SampledParts:
        """Shapley values of the mean outcome when some inputs are the first group's and the rest the second's.

        Each draw pairs a row of each group, and turns the second into the first one input at a time, in a random
        order. An input is credited with the change in the outcome at its turn.
        """
        rng = np.random.default_rng(self.seed)
        names = list(self.applied.inputs)
        draws = int(np.clip(_MOST_PREDICTIONS // len(names), _FEWEST_PAIRS, _MOST_PAIRS))
        firsts, seconds = (rng.permutation(np.resize(self._first_rows(key, level, draws), draws)) for level in pair)
        table = self.applied.table(np.concatenate([firsts, seconds]))

        each = np.arange(draws)
        turns = rng.permuted(np.tile(np.arange(len(names)), (draws, 1)), axis=1)
        origins = np.tile(draws + each[:, None], len(names))
        changes = np.zeros((draws, len(names)))
        before = self.applied.outcomes[seconds]
        for changed in turns.T:
            origins[each, changed] = each
            after = self.applied.outcomes_of(_mixed(table, origins))
            changes[each, changed] = after - before
            before = after
        values = changes.mean(axis=0)
        return SampledParts(values, (changes - values) / draws, (firsts, seconds))


def _additive_form(applied: AppliedModel) -> _Additive | None:
    booster = applied.model.booster
    if booster is not None:
        scale: Scale = "log-odds" if booster.is_logistic else "raw score"
        return _Additive("trees", scale, booster.margin, booster.contributions, _ROWS_FOR_TREES)
    stock = applied.model.stock
    coefficients = getattr(stock, "coef_", None)
    if not isinstance(coefficients, np.ndarray) or coefficients.size != len(applied.inputs):
        return None
    score = getattr(stock, "decision_function", None) or stock.predict
    return _Additive(
        method="linear",
        scale="log-odds" if isinstance(stock, LogisticRegression) else "raw score",
        margin=lambda table: np.asarray(score(table), dtype=float).ravel(),
        contributions=lambda table: _as_matrix(table) * coefficients.ravel(),
        rows_per_group=_ROWS_FOR_LINEAR,
    )


def _as_matrix(table: Any) -> Floats:
    return np.asarray(np.column_stack(list(table.values())) if isinstance(table, dict) else table, dtype=float)


def _mixed(table: Any, origins: Ints) -> Any:
    """A table of the same kind, whose cell (i, j) comes from the row `origins[i, j]`."""
    if isinstance(table, np.ndarray):
        return np.take_along_axis(table, origins, axis=0)
    if isinstance(table, dict):
        return {name: table[name][rows] for name, rows in zip(table, origins.T, strict=True)}
    return type(table)({name: table[name].array.take(rows) for name, rows in zip(table, origins.T, strict=True)})
