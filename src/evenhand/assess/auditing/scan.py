"""`evenhand.scan`: subgroups that fare worse, found by search, with p-values that allow for it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy.special import xlogy

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, edges_by_column
from evenhand.data.options import Options
from evenhand.data.rows import Feature, load_rows
from evenhand.data.tally import DECISION, LABEL
from evenhand.data.values import text_of
from evenhand.errors import InputError, option, plural
from evenhand.metrics.catalogue import FN, FP, LABELLED, Rate, check_favorable, metric_named, needs_label, title_of
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, phrases
from evenhand.parts import Json
from evenhand.result import DictRecord, check_confidence
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.design import Totals
from evenhand.stats.rates import rate_bounds
from evenhand.stats.tables import log_fisher_above

_RANGES, _MOST_VALUES, _MOST_SKIPPED = 8, 60, 5
_EXHAUSTIVE, _BEAM = 500, 12
"""Past this many sets of columns at one depth, only the best sets of the depth before are extended."""


class Scan(DictRecord):
    """The result of `evenhand.scan`. `subgroups` are distinct, and strongest first."""

    kind = "scan"

    @property
    def subgroups(self) -> list[Json]:
        """Each with `where`, `n`, `estimate`, `rest` and `p_value`."""
        return list(self.to_dict()["subgroups"])


@dataclass(frozen=True)
class _Column:
    """A feature in a few levels, and the conditions that can be put on it, as sets of levels."""

    name: str
    codes: np.ndarray
    conditions: Floats
    texts: Sequence[str | None]


def scan(
    data: Any,
    features: Names = None,
    *,
    metric: str = "error_rate",
    favorable: str | None = None,
    categorical: Names = None,
    depth: int = 3,
    min_size: int = 30,
    top: int = 5,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Scan:
    """Search combinations of conditions for subgroups that fare worse than everyone else on a rate.

    Parameters
    ----------
    features : list of str, optional
        The columns to search. The default is every column with no other part.
    metric : str
        Any rate. Worse is higher for an error and lower for the rest. A selection rate is searched in both
        directions unless `favorable` is given.
    bins : dict, optional
        Edges for numeric features, in place of their octiles.
    categorical : list of str, optional
        Numeric columns that are codes.
    depth : int
        The most conditions in a subgroup, up to 4.
    min_size : int
        The fewest people in a subgroup.
    top : int
        The most subgroups to report.

    Examples
    --------
    >>> data = {"city": list("aabb"), "d": [1, 0, 1, 0], "y": [1] * 4, "n": [60, 40, 90, 10]}
    >>> scan(data, ["city"], decision="d", label="y", count="n").subgroups[0]["where"]
    {'city': 'a'}
    """
    alpha, rate = check_confidence(confidence), metric_named(metric, check_favorable(favorable))
    bins = options.pop("bins", None)
    columns = Columns.for_job("scan", **options)
    if not isinstance(rate, Rate):
        raise InputError(f"{metric} blends several rates. Scan for one of them, such as error_rate.")
    if not columns.decided or (needs_label(rate) and columns.label is None):
        raise InputError(
            f"{metric} needs a decision{' and a label' * needs_label(rate)}. Without labels, use "
            f"{option('metric', 'selection_rate')}"
        )
    if not 1 <= depth <= 4 or min_size < 1 or top < 1:
        raise InputError("depth must be from 1 to 4, and min_size and top at least 1.")
    rows = load_rows(data, columns, features, categorical)
    if not rows.features:
        raise InputError("There are no columns to search. Name some with --feature (in Python, features=).")
    kind = (2 * (np.nan_to_num(rows.outcome(LABEL), nan=2) if columns.label else 2) + rows.outcome(DECISION)).astype(
        np.intp
    )
    table = np.bincount(kind, rows.cells.sums["n"], 6).astype(float)[None]
    everyone = Confusion(Totals.counted(table))
    overall = everyone.bounds([rate], alpha / 2)[0, 0]
    if np.isnan(overall.value):
        raise InputError(f"The {title_of(metric)} is undefined. {everyone.reason(rate, 0, phrases(columns))}")
    among = (rate.among.mask[kind] > 0) & (rows.cells.sums["n"] > 0)
    hit, people = rate.of.mask[kind][among] > 0, rows.cells.sums["n"][among]
    edges = edges_by_column(bins, list(rows.features))
    coded = [_column(name, feature, among, edges.get(name), min_size) for name, feature in rows.features.items()]
    search = _Search(
        [column for column in coded if len(column.texts)], people if columns.count else None, depth, min_size
    )

    sides = _worse_sides(rate, favorable)
    tried = max(sum(search.candidates), 1) * len(sides)
    found: list[Json] = []
    left = np.ones(len(hit), dtype=bool)
    for _ in range(top + _MOST_SKIPPED):
        bests = [(*best, side) for side in sides for best in search.best(hit == side, left)]
        if not bests or (chosen := min(bests, key=lambda best: best[0]))[0] + math.log(len(sides)) > math.log(alpha):
            break
        log_p, picks, side = chosen
        inside = np.logical_and.reduce([column.conditions[i][column.codes] > 0 for column, i in picks])
        counts = np.bincount(2 * inside + hit, people, 4).astype(float).reshape(2, 2)
        left &= ~inside
        # Being worse than the people who were left is not enough: it is reported against everyone else.
        bad, sizes = counts[:, int(side)], counts.sum(1)
        log_p = max(log_p, log_fisher_above(bad[1], sizes[1], bad[0], sizes[0]) + search.log_tries(len(picks)))
        if log_p + math.log(len(sides)) > math.log(alpha):
            continue
        # The subgroup was picked for being extreme, so its interval holds for every candidate at once.
        rates = rate_bounds(counts[:, 1], counts[:, 0], np.array([alpha / 2, alpha / 2 / tried]))
        found.append(
            {
                "where": {column.name: column.texts[i] for column, i in picks},
                "n": int(counts[1].sum()),
                "estimate": estimate(rates[1]).to_dict(),
                "rest": estimate(rates[0]).to_dict(),
                "direction": "higher" if side else "lower",
                "p_value": math.exp(log_p) * len(sides),
            }
        )
        if len(found) == top:
            break
    rows.notes.extend(
        f'"{c.name}" was not searched: none of its values splits off {plural(min_size, "person", "people")}.'
        for c in coded
        if not c.texts
    )
    settings = {
        "features": list(rows.features),
        "metric": metric,
        "favorable": favorable,
        "depth": depth,
        "min_size": min_size,
        "confidence": confidence,
    }
    meaning = rate.meaning.format_map(phrases(columns))
    return Scan(
        rows.heading(**settings)
        | {"definition": meaning, "overall": estimate(overall).to_dict(), "candidates": tried, "subgroups": found}
    )


def _worse_sides(rate: Rate, favorable: str | None) -> list[bool]:
    """True where a higher rate is worse, and False where a lower one is."""
    if needs_label(rate):
        return (
            [True, False] if rate.among == LABELLED and rate.name == "base_rate" else [rate.of & (FP | FN) == rate.of]
        )
    if favorable is None:
        return [True, False]
    return [rate.of != metric_named("favorable_rate", favorable).parts[0].of]


def _column(name: str, feature: Feature, among: Bools, edges: Sequence[float] | None, min_size: int) -> _Column:
    if isinstance(feature, Factor):
        codes = feature.codes[among]
        sizes = np.bincount(codes, minlength=len(feature.levels))
        common = [i for i in np.argsort(-sizes, kind="stable")[:_MOST_VALUES].tolist() if 0 < sizes[i] < len(codes)]
        common = [i for i in common if sizes[i] >= min_size or len(sizes) <= _MOST_VALUES]
        place = np.full(len(sizes), len(common), dtype=np.int32)
        place[common] = np.arange(len(common))
        return _Column(name, place[codes], np.eye(len(common), len(common) + 1), [feature.levels[i] for i in common])
    values = feature[among]
    missing = np.isnan(values)
    sample = values[~missing][:: max(len(values) // 200_000, 1)]
    found = np.unique(sample)
    single = edges is None and len(found) <= _RANGES + 4 and bool(np.isin(values[~missing], found).all())
    if edges is None:
        cuts = found if single else np.quantile(sample, np.arange(1, _RANGES) / _RANGES, method="higher")
        edges = sorted(
            {cut if cut.is_integer() or single else float(f"{cut:.4g}") for cut in cuts.tolist()}
            - set(found[:1].tolist())
        )
        edges = edges or found[1:2].tolist()  # Nearly everyone has the least value.
    size, text = len(edges) + 1, [text_of(edge) for edge in edges]
    spans = [(a, b) for a, b in itertools.combinations(range(size + 1), 2) if b - a < size]
    texts: list[str | None] = [
        text_of(found[a])
        if single and b == a + 1
        else f"under {text[b - 1]}"
        if a == 0
        else f"{text[a - 1]} or over"
        if b == size
        else f"{text[a - 1]} to under {text[b - 1]}"
        for a, b in spans
    ]
    if missing.any() and not missing.all():
        spans, texts = [*spans, (size, size + 1)], [*texts, None]
    conditions = np.array([[a <= level < b for level in range(size + 1)] for a, b in spans], dtype=float)
    return _Column(
        name, np.where(missing, size, np.searchsorted(edges, values, side="right")).astype(np.int32), conditions, texts
    )


class _Search:
    """Every conjunction over a set of columns comes from one table of counts, by matrix products."""

    def __init__(self, columns: Sequence[_Column], people: Floats | None, depth: int, min_size: int) -> None:
        self.columns, self.people, self.min_size = columns, people, min_size
        self.depth = min(depth, len(columns))
        ways = [1] + [0] * self.depth
        for column in columns:
            ways = [1, *(more + fewer * len(column.texts) for fewer, more in itertools.pairwise(ways))]
        self.candidates = ways[1:]
        """How many conjunctions exist at each depth, whether or not the search reaches them."""

    def log_tries(self, size: int) -> float:
        """The log of what a p-value is multiplied by, for a subgroup with `size` conditions."""
        return math.log(self.candidates[size - 1] * self.depth)

    def best(self, bad: Bools, left: Bools) -> Iterator[tuple[float, list[tuple[_Column, int]]]]:
        """For each depth, the log of the corrected p-value of its best subgroup among the rows `left`."""
        codes = [column.codes[left] for column in self.columns]
        bad_left, people = bad[left].astype(np.int32), None if self.people is None else self.people[left]
        good_total, bad_total = np.bincount(bad_left, people, 2).tolist()
        ranked: list[tuple[float, tuple[int, ...], tuple[int, ...], float, float]] = []
        for size in range(1, self.depth + 1 if good_total and bad_total else 0):
            sets = list(itertools.islice(itertools.combinations(range(len(codes)), size), _EXHAUSTIVE + 1))
            if len(sets) > _EXHAUSTIVE:
                seeds = [entry[1] for entry in ranked[:_BEAM]] if size > 1 else [()]
                sets = sorted({tuple(sorted({*seed, i})) for seed in seeds for i in range(len(codes)) if i not in seed})
            ranked = []
            for stem, branches in itertools.groupby(sets, key=lambda one: one[:-1]):
                index, width = bad_left, 2
                for i in stem:
                    index, width = index + codes[i] * width, width * self.columns[i].conditions.shape[1]
                for chosen in branches:
                    shape = [self.columns[i].conditions.shape[1] for i in reversed(chosen)]
                    cube = np.bincount(index + codes[chosen[-1]] * width, people, 2 * math.prod(shape)).reshape(
                        *shape, 2
                    )
                    ranked += self._peak(cube, chosen, good_total + bad_total, bad_total)
            ranked.sort(reverse=True)
            for _, chosen, picks, n, k in ranked[:1]:
                log_p = log_fisher_above(k, n, bad_total - k, good_total + bad_total - n) + self.log_tries(size)
                yield log_p, [(self.columns[i], pick) for i, pick in zip(chosen, picks, strict=True)]

    def _peak(self, cube: np.ndarray, chosen: tuple[int, ...], total: float, bad: float) -> list[Any]:
        """The conjunction with the greatest likelihood ratio, if any fares worse."""
        sums = np.stack([cube.sum(-1), cube[..., 1] - cube.sum(-1) * (bad / total)])
        for i in chosen:  # Each product turns the last axis from levels into conditions, and moves it forward.
            sums = np.moveaxis(sums @ self.columns[i].conditions.T, -1, 1)
        n, excess = sums.reshape(2, -1)
        strength = np.maximum(excess, 0) ** 2 / (n * (total - n) + 1) * (n >= self.min_size)
        near: Ints = np.flatnonzero(strength > 0.5 * strength.max() + 1e-18)
        if not len(near):
            return []
        n, k = n[near], np.round(excess[near] + n[near] * bad / total)
        cells = np.array([k, n - k, bad - k, total - n - bad + k])
        likelihood = xlogy(cells, cells).sum(0) - xlogy(n, n) - xlogy(total - n, total - n)
        i = int(likelihood.argmax())
        picks = tuple(int(pick) for pick in np.unravel_index(near[i], sums.shape[1:]))[::-1]
        return [(float(likelihood[i]), chosen, picks, float(n[i]), float(k[i]))]
