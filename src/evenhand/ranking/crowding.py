"""What to make of a log with crowded lists: honest ties and repeated rows are read, and anything else is refused."""

from collections.abc import Callable

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.data.values import text_of
from evenhand.errors import InputError, plural
from evenhand.ranking.logs import Log
from evenhand.ranking.quality import Lists, ideal_dcg_by_count, with_matched_lists
from evenhand.ranking.ties import Ties, tie_blocks

_NAME_THE_REQUEST = "If users have several lists, name the column that tells them apart with --request."


def settle_ties(log: Log, lists_of: Callable[[], Lists]) -> tuple[Ties, int, str]:
    """How to read the crowded lists, how many places then count, and a note that says so."""
    tables = log.tables
    if log.last_place == 1 and not tables.request:
        raise InputError(f"Every row has the top rank, and some users have several. {_NAME_THE_REQUEST}")
    # With no request, a repeated row may be from another showing of the same list, which had its own feedback.
    merges_repeats = bool(tables.request) or not (lists_of().has("gain") or lists_of().has("completed"))

    def blocks() -> Frame:
        lists = with_matched_lists(lists_of())
        return tie_blocks(lists.top(lists.log), lists.keys, merges_repeats=merges_repeats)

    def totals() -> Frame:
        rank, above = nw.col("rank"), nw.col("above")
        marked = blocks().with_columns(
            lists=(above == 0).cast(nw.Int64), clashes=(rank <= above).cast(nw.Int64), reach=rank + nw.col("ties") - 1
        )
        return marked.select(nw.col("lists", "clashes").sum(), nw.col("reach").max())

    _, found = log.engine.run(totals).fetch(numbers=["lists", "clashes", "reach"])
    crowded, clashes, last_place = (found[name][0] for name in ("lists", "clashes", "reach"))
    if clashes > 0:
        raise _overlap(log, blocks)
    k = log.k
    note = "Some rows repeat an item at one rank of a list. Each is an impression, but the item holds one place."
    if crowded > 0:
        k = tables.k or max(k, int(last_place))
        note = (
            f"{plural(crowded, 'list has', 'lists have')} tied ranks. Hit rate, NDCG and recall are their means over "
            "every order of the tied items."
        )
    return Ties(merges_repeats, log.engine.upload(ideal_dcg_by_count(k))), k, note


def _overlap(log: Log, blocks: Callable[[], Frame]) -> InputError:
    """The refusal of a list in which a tie runs into the next rank, with the first that does."""
    tables = log.tables
    list_keys = ["user", "request"] if tables.request else ["user"]

    def first() -> Frame:
        return blocks().filter(nw.col("rank") <= nw.col("above")).sort(*list_keys, "rank").head(1)

    keys, numbers = log.engine.run(first).fetch(list_keys, ["rank", "above"])
    whose = " and ".join(f'{name} "{text_of(keys[name].tolist()[0]) or ""}"' for name in list_keys)
    rank = numbers["rank"][0] + tables.first_rank - 1
    advice = f'Check that "{tables.request}" tells every list apart.' if tables.request else _NAME_THE_REQUEST
    return InputError(
        f"Some lists have tied ranks that leave no room for the next: for {whose}, "
        f"{plural(numbers['above'][0], 'item comes', 'items come')} before rank {rank:,.0f}. {advice} Within one list, "
        "number ties as SQL's RANK() does (1, 2, 2, 4), or give every item its own place."
    )
