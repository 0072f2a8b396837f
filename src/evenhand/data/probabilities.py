"""Groups that are known only as probabilities: how they are checked, and the sums that a tally keeps of them.

A row's *terms* are p0, which is 1, and its chances p1, p2, ... in the order of the columns. A tally holds the weighted
sum of each product of two terms, and with survey weights the same for squared weights. Rows that lack a probability,
and rows of zeros, have no terms. What the chances leave over is p0 less the rest, so it needs no sums of its own.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import PROBABILITIES, Columns
from evenhand.data.hashing import BUCKETS
from evenhand.data.source import Formula, Source, Terms
from evenhand.data.values import number_of
from evenhand.errors import InputError, option, plural, quoted
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.membership import Memberships

ROW_STATE = "@probabilities"
"""A key for the query alone, which says what each row's probabilities add up to."""
LEFT_OVER = "everyone else"
PROBABILITY_SUM = "chances "
"""What the name of each of these sums starts with."""
_GIVEN, _SHORT, _ZEROS, _ZEROS_WEIGHT, _ZEROS_SQUARES = (
    PROBABILITY_SUM + name for name in ("given", "short", "zeros", "zeros w", "zeros w2")
)
_LEAST_SLACK, _ROUNDING_OF_EACH = 0.02, 0.005
"""How far from 1 a person's probabilities may add up to, as when each was rounded to two places."""


class _State(IntEnum):
    COMPLETE = 0
    SHORT = 1
    ZEROS = 2
    PERCENTAGES = 3
    ABSENT = 4
    NEGATIVE = 5
    TOO_MUCH = 6


def _pairs(columns: Columns) -> list[tuple[int, int]]:
    return list(itertools.combinations_with_replacement(range(len(columns.probabilities) + 1), 2))


def _product_name(i: int, j: int, *, squared: bool) -> str:
    return f"{PROBABILITY_SUM}p{i} p{j}{' w2' if squared else ''}"


def probability_keys(columns: Columns) -> dict[str, Formula]:
    """The key that `check_probabilities` and `with_terms` read."""
    return {ROW_STATE: functools.partial(_state, columns.probabilities)} if columns.probabilities else {}


def _state(names: Sequence[str], t: Terms) -> Any:
    chances = [t.number(name) for name in names]
    total = sum(chances[1:], chances[0])
    slack = max(_LEAST_SLACK, _ROUNDING_OF_EACH * len(names)) + 1e-6
    tests = [
        *((chance < 0, _State.NEGATIVE) for chance in chances),
        (total <= 0, _State.ZEROS),
        (total < 1 - slack, _State.SHORT),
        (total <= 1 + slack, _State.COMPLETE),
        ((total >= 100 * (1 - slack)) & (total <= 100 * (1 + slack)), _State.PERCENTAGES),
        (total > 1, _State.TOO_MUCH),
    ]
    state: Any = int(_State.ABSENT)
    for test, meaning in reversed(tests):
        state = t.when(test, int(meaning), state)
    return state


def probability_sums(columns: Columns) -> dict[str, Formula]:
    """What the engine adds up: the products of the chances as they are written, times the count and the weight."""
    if not columns.probabilities:
        return {}
    sums: dict[str, Formula] = {}
    for squared in _powers(columns):
        multipliers = [columns.count, columns.weight, columns.weight if squared else None]
        for i, j in _pairs(columns):
            chances = [columns.probabilities[term - 1] for term in (i, j) if term]
            if factors := [*chances, *filter(None, multipliers)]:
                sums[_product_name(i, j, squared=squared)] = functools.partial(_product, factors)
    return sums


def _powers(columns: Columns) -> tuple[bool, ...]:
    """Whether weights are squared, for each set of products."""
    return (False,) if columns.weight is None else (False, True)


def _product(names: Sequence[str], t: Terms) -> Any:
    return functools.reduce(operator.mul, map(t.number, names))


def probability_sum_names(columns: Columns) -> list[str]:
    """The sums that a tally holds because of its probabilities."""
    if not columns.probabilities:
        return []
    products = [_product_name(i, j, squared=squared) for squared in _powers(columns) for i, j in _pairs(columns)]
    of_weights = [] if columns.weight is None else [_ZEROS_WEIGHT, _ZEROS_SQUARES]
    return [_GIVEN, _SHORT, _ZEROS, *products, *of_weights]


def with_terms(columns: Columns, cells: Cells) -> Cells:
    """The engine's cells with a tally's sums: percentages as shares, and no terms for rows that have none.

    Doing this by `ROW_STATE`, which then goes, keeps the query to plain products.
    """
    if ROW_STATE not in cells.keys:
        return cells
    state = cells.keys[ROW_STATE].numbers()
    is_given = np.isin(state, [_State.COMPLETE, _State.SHORT, _State.PERCENTAGES])
    is_zeros = state == _State.ZEROS
    scale = np.where(state == _State.PERCENTAGES, 0.01, 1)
    people = np.nan_to_num(cells.sums.get("n", cells.sums["rows"]))
    sums = {_GIVEN: people * is_given, _SHORT: people * (state == _State.SHORT), _ZEROS: people * is_zeros}
    for squared in _powers(columns):
        for i, j in _pairs(columns):
            name = _product_name(i, j, squared=squared)
            sums[name] = cells.sums.get(name, people) * is_given * scale ** (bool(i) + bool(j))
        if columns.weight is not None:
            weights = cells.sums[_product_name(0, 0, squared=squared)]
            sums[_ZEROS_SQUARES if squared else _ZEROS_WEIGHT] = weights * is_zeros
    return Cells({name: key for name, key in cells.keys.items() if name != ROW_STATE}, {**cells.sums, **sums})


def check_probabilities(source: Source, columns: Columns, cells: Cells) -> None:
    """Refuse rows that cannot be read as one person's chances of being in groups that do not overlap."""
    if not columns.probabilities:
        return
    key = cells.keys[ROW_STATE]
    totals = zip(key.levels, key.totals(cells.sums["rows"]), strict=True)
    rows = {_State(int(level)): total for level, total in totals if total}
    names = quoted(columns.probabilities)
    if rows.keys() == {_State.ABSENT}:
        raise InputError(f"No row has all of the probabilities {names}. Check that they are the right columns.")
    if _State.NEGATIVE in rows:
        name = next(name for name in columns.probabilities if source.span(name)[0] < 0)
        place = source.locate(name, lambda cell: number_of(cell) < 0)
        raise InputError(
            f'"{name}" must hold a probability from 0 to 1, but has a negative number{place}. If it means "not known", '
            f"say so: {option('missing', {name: [f'{source.span(name)[0]:g}']})}."
        )
    is_mixed = _State.PERCENTAGES in rows and (_State.COMPLETE in rows or _State.SHORT in rows)
    if _State.TOO_MUCH in rows or is_mixed:
        over = plural(rows.get(_State.TOO_MUCH) or rows[_State.PERCENTAGES], "row")
        raise InputError(
            f"The probabilities {names} add up to more than 1 in {over}. Give groups that do not overlap, with at "
            "least two decimals. Percentages are read only if they add up to 100 in every row, so divide them by 100, "
            "or name a column for every group."
        )


@dataclass(frozen=True)
class InferredGroups:
    """The groups that a tally's probabilities stand for, and how its sums are read as theirs."""

    columns: Columns
    has_left_over: bool
    """Whether some people's probabilities add up to less than 1. The rest is then one more group."""
    zeros_are_unknown: bool
    """Whether a row of zeros is a person with no probabilities. Otherwise they are surely in the left-over group."""

    @classmethod
    def of(cls, columns: Columns, cells: Cells) -> "InferredGroups":
        """Settle the groups from a tally's cells, or from the engine's."""
        cells = with_terms(columns, cells)
        own = range(1, len(columns.probabilities) + 1)
        firsts = sum(cells.sums[_product_name(0, i, squared=False)].sum() for i in own)
        seconds = sum(cells.sums[_product_name(i, i, squared=False)].sum() for i in own)
        are_flags = bool(np.isclose(firsts, seconds, rtol=1e-9, atol=0))
        is_short = bool(cells.sums[_SHORT].any())
        # Where everyone else's chances add up to 1, zeros are how a missing row was filled in.
        zeros_are_unknown = len(own) > 1 and not is_short and not (are_flags and firsts > 0)
        has_left_over = is_short or (bool(cells.sums[_ZEROS].any()) and not zeros_are_unknown)
        return cls(columns, has_left_over, zeros_are_unknown)

    @property
    def names(self) -> list[str]:
        """Each group is called by its column."""
        return [*self.columns.probabilities, LEFT_OVER] if self.has_left_over else list(self.columns.probabilities)

    def unknown(self, cells: Cells) -> Floats:
        """(cells,): the people who lack probabilities."""
        known = cells.sums[_GIVEN] if self.zeros_are_unknown else cells.sums[_GIVEN] + cells.sums[_ZEROS]
        return cells.sums["n"] - known

    def memberships(self, cells: Cells, kind: Ints, kinds: int, bucket: Factor | None = None) -> Memberships:
        """The sums of some cells, each of one `kind` of person, and with an id in one bucket."""
        place, buckets = kind, 1
        if bucket is not None:
            place, buckets = bucket.numbers().astype(np.intp) * kinds + kind, BUCKETS
        terms = self._term_products(cells, place, buckets * kinds, squared=False)
        terms = terms.reshape(buckets, kinds, *terms.shape[1:])
        squares = self._term_products(cells, kind, kinds, squared=self.columns.weight is not None)
        own = len(self.columns.probabilities)
        to_groups = np.eye(own + 1)[1:]
        if self.has_left_over:
            to_groups = np.vstack([to_groups, [1, *[-1] * own]])
        return Memberships(
            sums=terms[..., 0] @ to_groups.T,
            products=to_groups @ terms @ to_groups.T,
            squares=to_groups @ squares @ to_groups.T,
        )

    def _term_products(self, cells: Cells, place: Ints, size: int, *, squared: bool) -> Floats:
        """(size, terms, terms): the sums of the products of terms, added up by each cell's `place`."""
        terms = len(self.columns.probabilities) + 1
        products = np.empty((size, terms, terms))
        for i, j in _pairs(self.columns):
            amounts = cells.sums[_product_name(i, j, squared=squared)]
            products[:, i, j] = products[:, j, i] = np.bincount(place, amounts, size)
        if not self.zeros_are_unknown:
            zeros = cells.sums.get(_ZEROS_SQUARES if squared else _ZEROS_WEIGHT, cells.sums[_ZEROS])
            products[:, 0, 0] += np.bincount(place, zeros, size)
        return products

    def expected(self, cells: Cells) -> Cells:
        """The people and the weight expected in each group, by the key `PROBABILITIES`. The unknown come last."""
        weights = self.memberships(cells, np.zeros(len(cells), dtype=np.intp), 1).sizes.clip(0)
        unknown = self.unknown(cells).sum()
        shares = weights / weights.sum() if weights.any() else weights
        people = np.append(shares * (cells.sums["n"].sum() - unknown), unknown)
        known_weight = self._term_products(cells, np.zeros(len(cells), dtype=np.intp), 1, squared=False)[0, 0, 0]
        weights = np.append(shares * known_weight, max(cells.sums["w"].sum() - known_weight, 0))
        key = Factor(np.arange(len(people)), [*self.names, None])
        return Cells({PROBABILITIES: key}, {"rows": people, "n": people, "w": weights})


def probability_lines(columns: Columns, cells: Cells) -> list[str]:
    """How the probabilities were read, for the lines that open a result."""
    if not columns.probabilities or _GIVEN not in cells.sums:
        return []
    groups = InferredGroups.of(columns, cells)
    line = f"Groups: known only as the probabilities {quoted(columns.probabilities)}."
    if groups.has_left_over:
        line += f' What they leave over is the group "{LEFT_OVER}".'
    if unknown := groups.unknown(cells).sum():
        amount = plural(unknown, "row") if columns.id else plural(unknown, "person", "people")
        zeros = " (any blank, and rows of zeros)" if groups.zeros_are_unknown and cells.sums[_ZEROS].any() else ""
        line += f" They are missing for {amount} ({unknown / cells.sums['n'].sum():.1%}){zeros}, who are in no gap."
    return [line]
