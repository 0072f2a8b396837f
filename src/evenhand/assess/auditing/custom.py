"""Any scikit-learn style metric by group, with intervals from resampling within each group."""

import functools
import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.assess.auditing.metric_inputs import MetricFunction, takes_scores
from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.assess.auditing.tasks import task_of
from evenhand.assess.causes.models import imported
from evenhand.data.outcomes import answer_of
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION, LABEL
from evenhand.errors import InputError
from evenhand.metrics.functions import refuse_scorer
from evenhand.metrics.table import Confusion, Grouping, kinds
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints
from evenhand.stats.design import Totals
from evenhand.stats.means import skewed_bounds
from evenhand.stats.surface import interpolated

Metrics = MetricFunction | str | Sequence[MetricFunction | str] | Mapping[str, MetricFunction | str]

_DRAWS = 200
_MOST_PER_DRAW = 5000
_FEWEST_PER_DRAW = 200
"""People in a draw, however many rows they have."""
_FAILURES = (ValueError, ArithmeticError, Warning)


@dataclass(frozen=True)
class _Sample:
    """The arguments of a metric: one entry a row."""

    truth: np.ndarray
    predicted: np.ndarray
    weight: Floats | None

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, chosen: Ints) -> "_Sample":
        weight = None if self.weight is None else self.weight[chosen]
        return _Sample(self.truth[chosen], self.predicted[chosen], weight)

    def smoothed(self, rows: int) -> "_Sample":
        """With one more person, of so many rows, of each of the four kinds, so that 0 of 10 does not look certain."""
        weight = None if self.weight is None else np.append(self.weight, np.full(4 * rows, self.weight.mean()))
        truth = np.append(self.truth, np.repeat([0, 0, 1, 1], rows))
        return _Sample(truth, np.append(self.predicted, np.repeat([0, 1, 0, 1], rows)), weight)

    def by_kind(self) -> Floats:
        """(rows, 4): each row's weight in its cell of the confusion table, for yes-or-no labels and decisions."""
        cells = np.eye(4)[(2 * self.truth + self.predicted).astype(np.intp)]
        return np.asarray(cells if self.weight is None else cells * self.weight[:, None])

    def measure(self, function: MetricFunction) -> float:
        if self.weight is None:
            value = function(self.truth, self.predicted)
        else:
            value = function(self.truth, self.predicted, sample_weight=self.weight)
        if np.ndim(value):
            raise ValueError("it must give one number")
        return float(value)


class _Resampled(NamedTuple):
    """A statistic, and what resampling shows of it."""

    value: float
    shift: float
    """How far smoothing moves it."""
    error: float
    skew: float
    size: int


def named_metrics(metrics: Metrics) -> dict[str, MetricFunction]:
    """Functions by name. Text names a function of `sklearn.metrics`, or one as `module:attribute`."""
    if not isinstance(metrics, Mapping):
        listed = [metrics] if callable(metrics) or isinstance(metrics, str) else metrics
        names = [_name_of(metric) for metric in listed]
        if len(set(names)) < len(names):
            raise InputError("Two metrics have the same name. Give them as a dict of names and functions.")
        metrics = dict(zip(names, listed, strict=True))
    return {name: _function_of(metric) for name, metric in metrics.items()}


def _name_of(metric: MetricFunction | str) -> str:
    refuse_scorer(metric)
    if isinstance(metric, str):
        return metric.rpartition(":")[2]
    unwrapped = getattr(metric, "func", metric)
    return getattr(unwrapped, "__name__", "metric")


def _function_of(metric: MetricFunction | str) -> MetricFunction:
    if isinstance(metric, str):
        function: MetricFunction = imported(metric if ":" in metric else f"sklearn.metrics:{metric}")
    else:
        function = metric
    refuse_scorer(function)
    return function


def custom_panel(rows: Rows, by: Sequence[str], functions: Mapping[str, MetricFunction], alpha: float) -> Panel:
    """Each function for each group."""
    grouping = Grouping.of(rows.cells, by)
    return Panel.of("custom", grouping, {name: _entry(rows, grouping, name, f) for name, f in functions.items()}, alpha)


def _sample_of(rows: Rows, *, scored: bool) -> tuple[_Sample, Ints]:
    """A metric's arguments for each row, and how many people with a label the row stands for."""
    columns, cells = rows.columns, rows.cells
    blank = 0 if task_of(columns).yes_or_no else ""

    def values_of(role: str) -> np.ndarray:
        key = cells.keys[role]
        return np.asarray(np.array([level or blank for level in key.levels])[key.codes])

    if "label" in cells.sums:
        truth = cells.sums["label"]
        has_label = ~np.isnan(truth)
    else:
        truth = values_of(LABEL)
        has_label = cells.keys[LABEL].flags(lambda label: label is not None)
    if scored and columns.score_direction == "opposite":
        truth = 1 - truth  # A metric of scores takes 1 for the event that a high score predicts.
    predicted = cells.sums["score"] if scored else values_of(DECISION)
    weight = None if columns.weight is None else cells.sums["w"] / cells.sums["n"].clip(1)
    return _Sample(truth, predicted, weight), np.where(has_label, cells.sums["n"], 0).astype(np.intp)


def _blind_groups(rows: Rows, grouping: Grouping) -> Bools:
    """The groups in which the outcomes of one decision were never seen."""
    if not (rows.columns.decided and task_of(rows.columns).yes_or_no):
        return np.zeros(grouping.size, dtype=bool)
    table = grouping.totals(rows.cells.sums["n"], kinds(rows.cells), 6)
    return np.asarray(Confusion(Totals.counted(table)).blind.any(1))


def _entry(rows: Rows, grouping: Grouping, name: str, function: MetricFunction) -> Entry:
    scored = takes_scores(rows.columns, name, function)
    yes_or_no = task_of(rows.columns).yes_or_no
    if yes_or_no:
        function = _for_ones(name, function, rows)
    sample, people = _sample_of(rows, scored=scored)
    blind = _blind_groups(rows, grouping)
    reason = "The group has nobody with a label."
    if blind.any():
        reason = "It cannot be known: the people with one of the decisions have no labels."
    clusters = rows.clusters
    has_failed = False
    rng = np.random.default_rng(0)
    found = np.full((grouping.size, len(_Resampled._fields)), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*(ill-defined|not defined|not well-defined)")  # scikit-learn would return 0.
        for i, members in enumerate(grouping.members()):
            chosen = np.repeat(members, people[members])
            if blind[i] or not len(chosen):
                continue
            rows_each = np.ones(len(chosen), dtype=np.intp)
            if clusters is not None:
                chosen = chosen[np.argsort(clusters[chosen], kind="stable")]
                _, rows_each = np.unique(clusters[chosen], return_counts=True)
            try:
                found[i] = _resampled(function, sample.take(chosen), rows_each, rng, binary=yes_or_no and not scored)
            except _FAILURES as problem:
                has_failed = True
                reason = f"The metric failed: {str(problem).split('. ')[0].rstrip('.')}."
    value, shift, error, skew, size = found.T
    if has_failed and np.isnan(value).all():
        raise InputError(f'"{name}" has no value for any group. {reason}')

    def bounds(tail: float | Floats) -> Bounds:
        # A quarter of the usual degrees of freedom: the statistic may have far heavier tails than a mean.
        around = skewed_bounds(value, error, skew, np.minimum(size / 4, _DRAWS), size, tail)
        return Bounds(value, around.low + shift.clip(max=0), around.high + shift.clip(min=0))

    given = "scores" if scored else "decisions"
    return Entry(
        bounds, f"a metric that was given with the audit, of the labels and the {given}", reason, headline=True
    )


def _for_ones(name: str, function: MetricFunction, rows: Rows) -> MetricFunction:
    """A metric that is right when it is given 1 for positive and 0 for negative, whatever the file calls them."""
    columns = rows.columns
    written = rows.account.values.get(columns.label or "", {})
    sides = ["negative", "positive"] if columns.label_direction != "opposite" else ["positive", "negative"]
    bit_of = {answer_of(value): bit for bit, side in enumerate(sides) for value in written.get(side, ())}
    if isinstance(function, functools.partial) and "pos_label" in function.keywords:
        asked = function.keywords["pos_label"]
        if answer_of(asked) not in bit_of:
            raise InputError(f'The metric "{name}" has pos_label={asked!r}, which is no value of "{columns.label}".')
        return functools.partial(function, pos_label=bit_of[answer_of(asked)])
    is_turned = bit_of.get("0") == 1 or bit_of.get("1") == 0
    if is_turned and "pos_label" not in inspect.signature(function).parameters and not _is_symmetric(function):
        raise InputError(
            f'In "{columns.label}" the positive value is not 1, so it is unclear which class the metric "{name}" '
            "means. Give it a parameter pos_label=1, by which it takes 1 for the positive class."
        )
    return function


def _is_symmetric(function: MetricFunction) -> bool:
    """Whether a metric stays the same when the classes change places."""
    truth = np.repeat([0, 0, 1, 1], [7, 2, 3, 5])
    predicted = np.repeat([0, 1, 0, 1], [7, 2, 3, 5])
    try:
        return bool(np.isclose(function(truth, predicted), function(1 - truth, 1 - predicted)))
    except (ValueError, ArithmeticError):
        return False


def _resampled(
    function: MetricFunction, sample: _Sample, rows_each: Ints, rng: np.random.Generator, *, binary: bool
) -> _Resampled:
    """The bootstrap of people, whose rows lie together in the sample and number `rows_each`.

    A large sample is drawn m out of n, and the spread and skew are scaled by `sqrt(m / n)`.
    """
    value = sample.measure(function)
    people = len(rows_each)
    typical_rows = (rows_each**2).sum() / len(sample)
    size = round(len(sample) / typical_rows)
    drawn = min(people, max(_MOST_PER_DRAW * people // len(sample), _FEWEST_PER_DRAW))
    if binary:
        sample = sample.smoothed(round(typical_rows))
        rows_each = np.append(rows_each, np.full(4, round(typical_rows)))
    chosen = rng.integers(0, len(rows_each), (_DRAWS, drawn))
    draws = _measured_in_each(function, sample, rows_each, chosen, binary=binary)
    usable = draws[np.isfinite(draws)]
    if len(usable) < 0.8 * _DRAWS:
        return _Resampled(value, shift=0, error=np.inf, skew=0, size=size)
    scale = np.sqrt(drawn / people)
    spread = usable.std(ddof=1)
    skew = ((usable - usable.mean()) ** 3).mean() / spread**3 if spread else 0
    shift = sample.measure(function) - value if binary else 0
    return _Resampled(value, shift, spread * scale, skew * scale, size)


def _measured_in_each(
    function: MetricFunction, sample: _Sample, rows_each: Ints, chosen: Ints, *, binary: bool
) -> Floats:
    """A metric for each of some (resamples, people) choices, or NaN where it fails."""
    starts = np.cumsum(rows_each) - rows_each
    has_runs = len(rows_each) < len(sample)

    @functools.cache
    def measure(draw: int) -> float:
        people = chosen[draw]
        try:
            return sample.take(_runs(starts[people], rows_each[people]) if has_runs else people).measure(function)
        except _FAILURES:
            return np.nan

    if binary:
        of_person = np.add.reduceat(sample.by_kind(), starts)
        totals = np.array([np.bincount(people, minlength=len(starts)) @ of_person for people in chosen], dtype=float)
        # Where a kind of person is absent a metric may be undefined, which no smooth surface shows.
        if totals.all() and (draws := interpolated(totals, measure)) is not None:
            return draws
    return np.array([measure(draw) for draw in range(len(chosen))])


def _runs(starts: Ints, lengths: Ints) -> Ints:
    """The positions in some runs, one run after another."""
    offsets = starts - (np.cumsum(lengths) - lengths)
    return np.asarray(np.repeat(offsets, lengths) + np.arange(lengths.sum()))
