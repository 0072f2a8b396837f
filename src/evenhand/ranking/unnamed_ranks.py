"""Columns of ranks that no setting names. Re-ranked lists keep their scores, so sorting by those undoes them."""

import math
import re
import sys

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError, option, plural
from evenhand.ranking.engine import Engine
from evenhand.ranking.tables import Tables

_RANK = re.compile(r"rank|ranking|position|pos|slot|place")
_LIKE_A_RANK = re.compile(rf"(?:^|[\W_])(?:{_RANK.pattern})(?:$|[\W_\d])")


def first_rank_of(source: Source, column: str) -> int | None:
    """The top rank, 0 or 1, of a column that is named like ranks and holds them. None for any other column."""
    if not _LIKE_A_RANK.search(fold(column)):
        return None
    numbers = map(number_of, source.aggregate({"rank": column}, {}).keys["rank"].levels)
    ranks = [number for number in numbers if not math.isnan(number)]
    if not ranks or not all(rank.is_integer() for rank in ranks) or min(ranks) not in (0, 1):
        return None
    return int(min(ranks))


def unnamed_ranks(source: Source, tables: Tables) -> dict[str, int]:
    """Each column of ranks that plays no other part, with its top rank. Those with the plainest names come first."""
    named = set(map(fold, [tables.user, tables.item, tables.request, tables.order, tables.beside, *tables.user_groups]))
    others = sorted((name for name in source.columns if fold(name) not in named), key=len)
    firsts = {name: first_rank_of(source, name) for name in others}
    return {name: first for name, first in firsts.items() if first is not None}


def rank_options(column: str, first_rank: int) -> str:
    """The settings that read a column of ranks."""
    if first_rank == 1:
        return option("rank", column)
    return f"{option('rank', column)} and {option('first_rank', 0)}"


def check_against_scores(engine: Engine, source: Source, tables: Tables) -> list[str]:
    """Refuse scores that a column such as "rank" contradicts. Returns notes on others, such as "old_rank"."""
    assert tables.k is not None
    scores = [tables.order]
    if tables.beside and fold(tables.beside) in map(fold, source.columns):
        if first_rank_of(source, tables.beside) is not None:
            raise InputError(
                f'"{tables.beside}" holds ranks, but would be read as scores, like "{tables.score}". Give both '
                "models' ranks, or make scores of these by putting a minus before them."
            )
        scores.append(tables.beside)
    notes = []
    for column, first_rank in unnamed_ranks(source, tables).items():
        last_rank = first_rank + tables.k - 1
        counts = [_lists_out_of_order(engine, source, tables, column, score, last_rank) for score in scores]
        if not all(counts):  # These are the ranks of one of the models.
            continue
        fault = f'"{column}" and "{tables.score}" put {plural(counts[0], "list")} in different orders.'
        advice = f'If "{column}" is what is shown, as after re-ranking, give {rank_options(column, first_rank)}'
        if _RANK.fullmatch(fold(column)):
            raise InputError(
                f"{fault} {advice} in place of score. To judge the lists that the scores would make, take that column "
                f'out, or rename it "old_{column}".'
            )
        notes.append(f"{fault} The scores were used. {advice} in place of score.")
    return notes


def _lists_out_of_order(engine: Engine, source: Source, tables: Tables, rank: str, score: str, last_rank: int) -> int:
    """The lists in which an item that is ranked in the top k has a lower score than one that comes after it."""
    keys = {"user": tables.user} | ({"request": tables.request} if tables.request else {})

    def lists() -> Frame:
        rows = engine.frame(source, keys, {"rank": rank, "score": score}).drop_nulls(["rank", "score"])
        in_top = nw.when(nw.col("rank") <= last_rank).then(nw.col("score")).otherwise(sys.float_info.max)
        rows = rows.with_columns(in_top=in_top, falling=0 - nw.col("score"))
        rows = rows.with_columns(least_above=nw.col("in_top").cum_min().over(*keys, order_by=["rank", "falling"]))
        return rows.filter(nw.col("score") > nw.col("least_above")).select(*keys).unique().select(n=nw.len())

    return int(engine.run(lists).span("n")[0])
