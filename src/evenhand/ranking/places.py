"""A log's column of ranks, checked and read as places in a list."""

import math
from collections.abc import Callable

import narwhals as nw
import numpy as np

from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError, option, plural
from evenhand.ranking.engine import Engine
from evenhand.ranking.tables import Tables
from evenhand.ranking.unnamed_ranks import rank_options, unnamed_ranks
from evenhand.stats.bounds import Floats

_LEAST_STEP = 10
"""Ranks that are all multiples of this or more are keys to sort by, and not places."""
_SURELY_SOME = 18
"""With this many values expected, having none is no chance."""


class OtherRanksError(InputError):
    """The ranks are named or numbered otherwise than the settings say.

    The message advises other settings. Where those cannot change, `in_the_data` says what to do instead.
    """

    def __init__(self, fault: str, advice: str = "", in_the_data: str = "") -> None:
        super().__init__(f"{fault} {advice}")
        self.fault, self.in_the_data = fault, in_the_data


def count_places(source: Source, tables: Tables, allow_blanks: Callable[[], bool]) -> tuple[Floats, Floats]:
    """The distinct ranks, checked and counted from 1, and the rows that have each.

    `allow_blanks` is called only if some ranks are blank, and says whether they may be.
    """
    first = tables.first_rank
    _check_rank_column(source, tables)
    cells = source.aggregate({"rank": tables.rank}, {})
    as_written = cells.keys["rank"]
    rows = cells.sums["rows"]
    ranks = np.array([number_of(level) for level in as_written.levels])[as_written.codes]
    may_be_blank = tables.beside is not None or (np.isnan(ranks).any() and allow_blanks())

    def is_wrong(value: object) -> bool:
        number = number_of(value)
        if math.isnan(number):
            return not may_be_blank
        return not (number >= first and number.is_integer())

    wrong_rows = rows[as_written.flags(is_wrong)].sum()
    if wrong_rows:
        location = source.locate(tables.rank, is_wrong)
        where = f", first{location}" if location else ""
        fault = (
            f'"{tables.rank}" is missing, or not a whole number from {first}, in {plural(wrong_rows, "row")}{where}.'
        )
        raise _wrong_ranks(fault, ranks[~np.isnan(ranks)] if may_be_blank else ranks, tables)
    is_shown = ~np.isnan(ranks)
    ranks, rows = ranks[is_shown], rows[is_shown]
    places = ranks - first + 1
    if not (places <= (tables.k or np.inf)).any():
        raise InputError(f"There are no rows in {source.name} with a rank of k or less.")
    if places.min() > 1:
        _refuse_other_numbering(source, tables)
    return places, rows


def _wrong_ranks(fault: str, ranks: Floats, tables: Tables) -> InputError:
    """The refusal of ranks that are no places, with advice for each kind among them."""
    advice = f"Ranks count from {tables.first_rank} at the top."
    if np.isnan(ranks).any():
        advice += f" If a blank means that the item was not shown, give {option('exclude', {tables.rank: ''})}."
        if tables.positive:
            advice += " That leaves those rows out, so give any response among them the rank of its impression."
    if (ranks < 0).any():
        code = f"{np.nanmin(ranks):g}"
        advice += f" If {code} means that the item was not shown, give {option('missing', {tables.rank: code})}."
    if (ranks[np.isfinite(ranks)] % 1 > 0).any():
        advice += f" If these are scores, give {option('score', tables.rank)} in place of rank."
    elif tables.first_rank == 1 and (ranks == 0).any():
        advice += f" If these count from 0, use {option('first_rank', 0)}."
        return OtherRanksError(fault, advice, f'If "{tables.rank}" counts from 0 there, add 1 to it.')
    return InputError(f"{fault} {advice}")


def _check_rank_column(source: Source, tables: Tables) -> None:
    """Refuse a log with no such column, and offer its ranks, or else its scores."""
    try:
        source.position(tables.rank)
    except InputError as error:
        score = next((name for name in source.columns if "score" in fold(name)), "COLUMN")
        advice = f"To rank each list by its scores, give {option('score', score)}."
        in_the_data = f'Give it a column "{tables.rank}", with ranks from {tables.first_rank}.'
        if others := unnamed_ranks(source, tables):
            column, first_rank = next(iter(others.items()))
            advice = f'If "{column}" holds the places, give {rank_options(column, first_rank)}'
            advice += ", and leave first_rank out." if first_rank > tables.first_rank else "."
        raise OtherRanksError(str(error), advice, in_the_data) from None


def _refuse_other_numbering(source: Source, tables: Tables) -> None:
    """Refuse ranks that lack the top one because they count from 1 and not 0, or in tens."""
    levels = list(source.aggregate({"rank": tables.rank}, {}).keys["rank"].levels)
    if source.selection and source.selection.conditions:  # The rows that are left out show how ranks count too.
        levels += source.selection.left_out({"rank": tables.rank}, {}).keys["rank"].levels
    ranks = sorted({int(number) for number in map(number_of, levels) if number >= 0 and number.is_integer()})
    if tables.first_rank == 0 and ranks[0] == 1:
        raise OtherRanksError(
            f'first_rank is 0, but no row has 0 in "{tables.rank}", so every item would be put a place too low.',
            "Leave first_rank out.",
            f'If "{tables.rank}" counts from 1 there, subtract 1 from it.',
        )
    step = math.gcd(*ranks)
    if len(ranks) > 2 and step >= _LEAST_STEP:
        raise InputError(
            f'"{tables.rank}" goes up in steps of {step:,}, from {ranks[0]:,}, but a rank is read as a place in the '
            f"list. Divide it by {step:,}."
        )


def empty_place_notes(tables: Tables, places: Floats, k: int) -> list[str]:
    """A note if some of the places that count are empty in every list."""
    filled = np.unique(places[places <= k])
    empty = int(filled[-1]) - len(filled)
    if not empty:
        return []
    first = int(np.setdiff1d(np.arange(1, len(filled) + 1), filled)[0]) + tables.first_rank - 1
    return [
        f"{plural(empty, 'place is', 'places are')} empty in every list, the first at rank {first:,}. Unless a tie "
        "fills it, a gap counts as a place that held something else, so the items below it are worth less."
    ]


def refuse_one_sided_columns(engine: Engine, source: Source, tables: Tables) -> None:
    """Refuse an outer join of two models' lists in which the request or the relevance came with the other model's."""
    beside = tables.beside
    if beside is None or fold(beside) not in map(fold, source.columns):
        return
    named = {fold(name) for name in (tables.request, tables.relevant) if isinstance(name, str)}

    def refuse_if_one_sided(column: str) -> None:
        def known_by_side() -> Frame:
            rows = engine.frame(source, {"value": column}, {"rank": tables.rank, "other": beside}).drop_nulls("rank")
            is_known = ~nw.col("value").is_null()
            rows = rows.with_columns(alone=nw.col("other").is_null().cast(nw.Int64), known=is_known.cast(nw.Int64))
            return rows.group_by("alone").agg(nw.col("known").sum(), n=nw.len()).sort("alone")

        _, found = engine.run(known_by_side).fetch(numbers=["known", "n"])
        if len(found["n"]) < 2:
            return
        (known_in_both, known_alone), (in_both, alone) = found["known"], found["n"]
        share = known_in_both / in_both
        if not known_alone and (share == 1 or share * alone >= _SURELY_SOME):
            raise InputError(
                f'"{column}" is blank in all {plural(alone, "row")} that only "{tables.rank}" ranks, so it seems to '
                "have come with the other model's lists. Fill it in for both."
            )

    for column in source.columns:
        if fold(column) in named:
            refuse_if_one_sided(column)
