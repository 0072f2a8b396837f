"""Any scikit-learn style metric by group, with intervals from resampling within each group."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.assess.causes.models import imported
from evenhand.data.outcomes import answer_of
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION, LABEL
from evenhand.errors import InputError
from evenhand.metrics.table import Confusion, Grouping, kinds
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.design import Totals
from evenhand.stats.means import skewed_bounds

MetricFunction = Callable[..., Any]
Metrics = MetricFunction | str | Sequence[MetricFunction | str] | Mapping[str, MetricFunction | str]

_DRAWS, _MOST_PER_DRAW = 200, 5000
_SCORE_ARGUMENTS = ("y_score", "y_prob", "y_proba")


def named_metrics(metrics: Metrics) -> dict[str, MetricFunction]:
    """Functions by name. Text names a function of `sklearn.metrics`, or one as `module:attribute`."""
    if not isinstance(metrics, Mapping):
        listed = [metrics] if callable(metrics) or isinstance(metrics, str) else metrics
        names = [
            m.rpartition(":")[2] if isinstance(m, str) else getattr(getattr(m, "func", m), "__name__", "metric")
            for m in listed
        ]
        if len(set(names)) < len(names):
            raise InputError("Two metrics have the same name. Give them as a dict of names and functions.")
        metrics = dict(zip(names, listed, strict=True))
    return {
        name: imported(m if ":" in m else f"sklearn.metrics:{m}") if isinstance(m, str) else m
        for name, m in metrics.items()
    }


def custom_panel(rows: Rows, by: Sequence[str], functions: Mapping[str, MetricFunction], alpha: float) -> Panel:
    """Each function for each group."""
    grouping = Grouping.of(rows.cells, by)
    return Panel.of("custom", grouping, {name: _entry(rows, grouping, name, f) for name, f in functions.items()}, alpha)


def _entry(rows: Rows, grouping: Grouping, name: str, function: MetricFunction) -> Entry:
    columns, cells = rows.columns, rows.cells
    if columns.label is None:
        raise InputError("metrics compare predictions with labels, so they need --label (in Python, label=).")
    arguments = list(inspect.signature(function).parameters)
    scored = not columns.decided or any(argument in _SCORE_ARGUMENTS for argument in arguments[1:2])
    if scored and columns.score is None:
        raise InputError(f'The metric "{name}" takes scores. Give --score (in Python, score=).')
    if columns.weight is not None and "sample_weight" not in arguments:
        raise InputError(f'The metric "{name}" takes no sample_weight, so the survey weights cannot reach it.')

    def column(role: str) -> tuple[np.ndarray, np.ndarray]:
        key = cells.keys[role]
        return np.array([level or ("" if columns.task else 0) for level in key.levels])[key.codes], key.flags(
            lambda v: v is not None
        )

    truth, known = (cells.sums["label"], ~np.isnan(cells.sums["label"])) if "label" in cells.sums else column(LABEL)
    predicted = cells.sums["score"] if scored else column(DECISION)[0]
    if not columns.task:
        function = _for_ones(name, function, rows)
        if scored and columns.score_direction == "opposite":
            truth = 1 - truth  # A metric of scores takes 1 for the event that a high score predicts.
    people = cells.sums["n"].astype(np.intp) * known
    weight = None if columns.weight is None else cells.sums["w"] / cells.sums["n"].clip(1)
    rng = np.random.default_rng(0)
    found, failure = np.full((grouping.size, 5), np.nan), "The group has nobody with a label."
    blind = np.zeros(grouping.size, dtype=bool)
    if columns.decided and not columns.task:
        table = grouping.totals(cells.sums["n"], kinds(cells), 6)
        blind = np.asarray(Confusion(Totals.counted(table)).blind.any(1))
        failure = "It cannot be known: the people with one of the decisions have no labels." if blind.any() else failure
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*(ill-defined|not defined|not well-defined)")  # scikit-learn would return 0.
        for i, members in enumerate(grouping.members()):
            if not blind[i] and len(chosen := np.repeat(members, people[members])):
                sample = [truth[chosen], predicted[chosen], *([] if weight is None else [weight[chosen]])]
                try:
                    found[i] = _resampled(function, sample, rng, binary=not scored and not columns.task)
                except (ValueError, ArithmeticError, Warning) as problem:
                    failure = f"The metric failed: {str(problem).split('. ')[0].rstrip('.')}."
    if np.isnan(found[:, 0]).all() and failure.startswith("The metric"):
        raise InputError(f'"{name}" has no value for any group. {failure}')
    value, shift, error, skew, size = found.T

    def bounds(tail: float | Floats) -> Bounds:
        # A quarter of the usual degrees of freedom: the statistic may have far heavier tails than a mean.
        around = skewed_bounds(value, error, skew, np.minimum(size / 4, _DRAWS), size, tail)
        return Bounds(value, around.low + shift.clip(max=0), around.high + shift.clip(min=0))

    return Entry(bounds, "a metric that was given with the audit", failure, headline=True)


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
    function: MetricFunction, sample: list[np.ndarray], rng: np.random.Generator, *, binary: bool
) -> tuple[float, ...]:
    """A statistic, how far its resamples lie off it, its standard error and skew, and the sample's size."""

    def call(arrays: Sequence[np.ndarray]) -> float:
        result = function(*arrays[:2], **({"sample_weight": arrays[2]} if len(arrays) > 2 else {}))
        if np.ndim(result):
            raise ValueError("it must give one number")
        return float(result)

    value, size = call(sample), len(sample[0])
    if binary:  # One more person of each kind, so that 0 of 10 does not look certain.
        extra = [[0, 0, 1, 1], [0, 1, 0, 1], *([[sample[2].mean()] * 4] if len(sample) > 2 else [])]
        sample = [np.append(array, more) for array, more in zip(sample, extra, strict=True)]
    drawn = min(size, _MOST_PER_DRAW)
    draws = []
    for chosen in rng.integers(0, len(sample[0]), (_DRAWS, drawn)):
        try:
            draws.append(call([array[chosen] for array in sample]))
        except (ValueError, ArithmeticError, Warning):
            draws.append(np.nan)
    usable = np.array(draws)[np.isfinite(draws)]
    if len(usable) < 0.8 * _DRAWS:
        return value, 0, np.inf, 0, size
    scale, spread = np.sqrt(drawn / size), usable.std(ddof=1)
    skew = ((usable - usable.mean()) ** 3).mean() / spread**3 if spread else 0
    return value, (call(sample) - value if binary else 0), spread * scale, skew * scale, size
