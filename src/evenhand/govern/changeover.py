"""What would change for people if the proposed model replaced the one in use."""

from dataclasses import replace

import numpy as np

from evenhand.data.tag_sides import TagSides
from evenhand.data.tally import DECISION, Tally
from evenhand.govern.coverage import distinct_people, shares_ids
from evenhand.govern.doubts import uneven_labels
from evenhand.govern.incumbent import UNEVEN_LABELS, paired_people
from evenhand.govern.policy import Policy
from evenhand.metrics.catalogue import Rate, metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Group, Part
from evenhand.stats.design import Totals, share_of
from evenhand.stats.paired import rate_change

_NOBODY = "Nobody here has a known outcome."


class RateChange(Part, frozen=True, kw_only=True):
    """One rate under both models, with any survey weights."""

    in_use: Estimate
    proposed: Estimate
    change: Estimate
    """`proposed` less `in_use`, paired on the same rows."""


class GroupChangeover(Part, frozen=True, kw_only=True):
    """One group under both models. Its counts are of rows, each one person or its `count`. Weights play no part."""

    group: Group
    n: int
    people: int | None
    """Its distinct ids, if rows share ids."""
    kept: int
    """Those who get the favourable decision from both models."""
    gained: int
    """Those who get it only from the proposed model."""
    lost: int
    """Those who get it only from the model in use."""
    favorable_rate: RateChange
    accuracy: RateChange | None
    """Among those whose outcome is known. None without a label."""


class Changeover(Part, frozen=True, kw_only=True):
    """The proposed model against the one in use, on the rows that have a decision from both."""

    overall: GroupChangeover
    groups: tuple[GroupChangeover, ...]
    """The groups of each attribute in turn."""
    repeats: bool
    """Whether a person may have several rows, so that the counts are of decisions."""


def changeover(policy: Policy, paired: Tally) -> Changeover:
    """Everyone and each group, from what `paired_tally` gave."""
    groups = []
    for attribute in policy.data.groups:
        if attribute in paired.columns.tags:
            sides = TagSides(paired, attribute)
            for tag in sides.tags:
                both_sides = _changes(policy, sides.split(tag), [attribute])
                groups += [side for side in both_sides if side.group[attribute] == tag]
        else:
            groups += _changes(policy, paired, [attribute])
    (overall,) = _changes(policy, paired, [])
    return Changeover(overall=overall, groups=tuple(groups), repeats=shares_ids(paired))


def _changes(policy: Policy, paired: Tally, by: list[str]) -> list[GroupChangeover]:
    tail = (1 - policy.gate.confidence) / 2
    grouping = Grouping.of(paired.cells, by)
    people = paired_people(paired, grouping)
    favoured = _tables(people, "favorable_rate", policy)
    rates = _rate_changes(favoured, tail)
    accuracies: list[RateChange] | list[None]
    if paired.columns.label is None:
        accuracies = [None] * grouping.size
    elif _has_uneven_labels(paired, by):
        unknown = Estimate(None, reason=UNEVEN_LABELS)
        accuracies = [RateChange(in_use=unknown, proposed=unknown, change=unknown)] * grouping.size
    else:
        accuracies = _rate_changes(_tables(people, "accuracy", policy), tail)
    ids = distinct_people(paired, grouping)
    changes = []
    for place, group in enumerate(grouping.groups()):
        (neither, gained), (lost, kept) = np.rint(favoured.people[place]).astype(int).tolist()
        changes.append(
            GroupChangeover(
                group=group,
                n=neither + gained + lost + kept,
                people=None if ids is None else int(ids[place]),
                kept=kept,
                gained=gained,
                lost=lost,
                favorable_rate=rates[place],
                accuracy=accuracies[place],
            )
        )
    return changes


def _tables(people: Totals, metric: str, policy: Policy) -> Totals:
    """(groups, 2, 2): whether a rate counts a person under the model in use, and under the proposed one."""
    rate = metric_named(metric, policy.data.favorable)
    assert isinstance(rate, Rate)
    return paired_tables([rate], people)[0]


def _rate_changes(tables: Totals, tail: float) -> list[RateChange]:
    in_use, proposed = (share_of(sides[:, 1], sides[:, 0], tail) for sides in (tables.sum(2), tables.sum(1)))
    change = rate_change(tables, tail)
    change = change.with_ends(np.maximum(change.low, -1), np.minimum(change.high, 1))
    return [
        RateChange(
            in_use=estimate(in_use[place], _NOBODY),
            proposed=estimate(proposed[place], _NOBODY),
            change=estimate(change[place], _NOBODY),
        )
        for place in range(tables.shape[0])
    ]


def _has_uneven_labels(paired: Tally, by: list[str]) -> bool:
    """Whether either model's decisions bear on whose outcome is known, as when only the approved can repay."""
    cells = paired.cells
    in_use = replace(paired, cells=cells.with_key(DECISION, cells.keys[paired.columns.control[-1]]))
    everyone = np.ones(len(cells), dtype=bool)
    return any(uneven_labels(tally, by, everyone) for tally in (paired, in_use))
