"""Sums over pairs: ids that were seen in two groups of an attribute, such as one CV under two names.

An id may have several rows in a group. It is still one pair, whose outcomes are the means over all the ways to take
one row from each side.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.census import ATTRIBUTE
from evenhand.data.columns import Columns
from evenhand.data.hashing import BUCKETS, bucket_of
from evenhand.data.source import ById
from evenhand.data.tally import BUCKET, DECISION
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.means import POWERS

FIRST, SECOND = "@first", "@second"
"""With `ATTRIBUTE` and `BUCKET`, the keys of the cells.
Their sums are `rows`, the pairs; `w` and `w2`; and those below."""

OUTCOMES = ("neither", "gained", "lost", "both")
"""Where the decision was positive: "gained" is in the second group alone. Each is summed as "NAME w" and "NAME w2",
and the two flips also without weights, under their own names.
The second group's score less the first's is summed as "change POWER", for each of `POWERS`."""

WHOLE = {"gained": "gained ids", "lost": "lost ids"}
"""For each flip, the sum of the ids whose rate moved that way, each counted whole. Older tallies lack them."""

MOST_GROUPS_OF_AN_ID = 50
_ROUNDING = 1e-9
_ODD_POWERS = ("x", "x3", "wx")


def count_pairs(columns: Columns, parts: ById, attributes: Sequence[str], notes: list[str]) -> Cells | None:
    """The pairs of some attributes, from parts whose cells are interpreted. None if there are none."""
    if columns.task == "multiclass":
        return None
    found = []
    for attribute in attributes:
        sides = _sides(columns, parts, attribute)
        person = sides.keys["person"].codes
        if np.bincount(person).max(initial=0) > MOST_GROUPS_OF_AN_ID:
            notes.append(
                f'Pairs across "{attribute}" were not counted, as an id is in over {MOST_GROUPS_OF_AN_ID} groups.'
            )
            continue
        for first, second in _places_of_pairs(person):
            bucket = bucket_of(parts.ids.hashes[person[first]]).astype(np.intp)
            keys = {
                ATTRIBUTE: Factor(np.zeros(len(first), dtype=np.intp), [attribute]),
                FIRST: Factor(sides.keys["group"].codes[first], sides.keys["group"].levels),
                SECOND: Factor(sides.keys["group"].codes[second], sides.keys["group"].levels),
                BUCKET: Factor(bucket, range(BUCKETS)),
            }
            found.append(Cells(keys, _sums_of_pairs(sides.sums, first, second)).rollup())
    return Cells.concat(found).rollup() if found else None


def swapped(pairs: Cells, which: Bools) -> Cells:
    """The same pairs, with the first and second group of some cells exchanged. The two keys must share their levels."""
    first, second = pairs.keys[FIRST], pairs.keys[SECOND]
    keys = {
        FIRST: Factor(np.where(which, second.codes, first.codes), first.levels),
        SECOND: Factor(np.where(which, first.codes, second.codes), first.levels),
    }
    other_way = _exchanged(pairs.sums, "gained", "lost")
    other_way |= {name: -pairs.sums[name] for power in _ODD_POWERS if (name := f"change {power}") in pairs.sums}
    sums = {name: np.where(which, other_way[name], amounts) for name, amounts in pairs.sums.items()}
    return Cells({**pairs.keys, **keys}, sums)


def with_decision_turned(pairs: Cells) -> Cells:
    """The same pairs, with each positive decision negative and each negative one positive."""
    return Cells(pairs.keys, _exchanged(_exchanged(pairs.sums, "gained", "lost"), "neither", "both"))


def _exchanged(sums: Mapping[str, Floats], one: str, other: str) -> dict[str, Floats]:
    exchanged = dict(sums)
    for ending in ("", " w", " w2", " ids"):
        if one + ending in sums:
            exchanged[one + ending] = sums[other + ending]
            exchanged[other + ending] = sums[one + ending]
    return exchanged


def _sides(columns: Columns, parts: ById, attribute: str) -> Cells:
    """One cell for each id in each known group, in the order of ids, with its mean `weight`, `rate` and `score`."""
    group = parts.cells.keys[attribute]
    people = parts.sums.get("n", parts.sums.get("rows", np.ones(len(parts.cell))))
    weights = parts.sums.get("w", people)
    sums = {"rows": people, "w": weights}
    if columns.decided:
        sums["rate"] = weights * parts.cells.keys[DECISION].numbers()[parts.cell]
    for score in ("s", "prediction x"):
        if score in parts.sums:
            sums["score"] = parts.sums[score]
    keys = {
        "person": Factor(parts.ids.codes, range(len(parts.ids.hashes))),
        "group": Factor(group.codes[parts.cell], group.levels),
    }
    sides = Cells(keys, sums).rollup()
    kept = (sides.sums["w"] > 0) & sides.keys["group"].flags(lambda level: level is not None)
    totals = {name: amounts[kept] for name, amounts in sides.sums.items()}
    means: dict[str, Floats] = {name: totals[name] / totals["w"] for name in ("rate", "score") if name in totals}
    return Cells(
        {name: Factor(key.codes[kept], key.levels) for name, key in sides.keys.items()},
        {"rows": totals["rows"], "weight": totals["w"] / totals["rows"], **means},
    )


def _places_of_pairs(person: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every two places in a sorted array that hold the same person, nearest first."""
    for apart in range(1, len(person)):
        first = np.flatnonzero(person[:-apart] == person[apart:])
        if not len(first):
            return
        yield first, first + apart


def _sums_of_pairs(sides: Mapping[str, Floats], first: Ints, second: Ints) -> dict[str, Floats]:
    weight = (sides["weight"][first] + sides["weight"][second]) / 2
    sums = {"rows": np.ones(len(first)), "w": weight, "w2": weight**2}
    if "rate" in sides:
        before, after = sides["rate"][first], sides["rate"][second]
        chances = [(1 - before) * (1 - after), (1 - before) * after, before * (1 - after), before * after]
        for name, chance in zip(OUTCOMES, chances, strict=True):
            sums |= {f"{name} w": chance * weight, f"{name} w2": chance * weight**2}
        sums |= {"gained": chances[1], "lost": chances[2]}
        sums[WHOLE["gained"]] = (after > before + _ROUNDING).astype(float)
        sums[WHOLE["lost"]] = (before > after + _ROUNDING).astype(float)
    if "score" in sides:
        change = sides["score"][second] - sides["score"][first]
        sums |= {f"change {name}": weight * power(change, weight) for name, power in POWERS.items()}
    return sums
