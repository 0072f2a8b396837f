"""The third question: did people get other scores, or other decisions at the same score?

At a fixed threshold, a shift in who applies moves the error rates too, so they cannot tell people from treatment. The
split into mix and rate over bands of the score can (DiNardo, Fortin and Lemieux 1996). A retrained model also moves the
mix, so the outcomes are held against what the new scores foretell.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.assess.change.explanation import ScoreSplit
from evenhand.assess.change.mixture import (
    Composition,
    column_table,
    decisions_choose_who_counts,
    misses_and_hits,
    with_normal_interval,
)
from evenhand.assess.change.periods import AFTER, BEFORE
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.tally import BIN, Tally
from evenhand.errors import InputError
from evenhand.metrics.catalogue import BASE_RATE, NOT_SELECTED, SELECTED, Rate, needs_label
from evenhand.metrics.table import Confusion, in_group
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.design import Totals
from evenhand.stats.resampling import resampled_weights

_FEWEST_BANDS, _MOST_BANDS = 4, 40
_PEOPLE_IN_A_BAND = 25
"""What a band should hold of the smaller group, in the smaller period."""
_CROWDED = 0.1
"""The share of all people from which one bin of unequal scores can hide a shift."""


def tally_with_any_scores(data: Any, columns: Columns) -> Tally:
    """A tally with score bins, if there are scores and they can be binned. The decisions count either way."""
    try:
        scored = tally_of(data, columns)
    except InputError as error:
        if columns.score is None:
            raise
        unscored = tally_of(data, columns, binned=False)
        return replace(unscored, notes=(*unscored.notes, f"The scores cannot help to explain a change. {error}"))
    if scored.span and columns.decision and columns.drop_missing:
        unscored = tally_of(data, columns, binned=False)
        if unscored.rows > scored.rows:
            note = "The scores cannot help to explain a change, as some people have a decision and no score."
            return replace(unscored, notes=(*unscored.notes, note))
    return scored


def split_by_score(both: Tally, rate: Rate, group: Group, reference: Group, alpha: float) -> ScoreSplit | None:
    """The split of a joined tally's change over bands of the score, if its scores allow one."""
    if both.span is None or decisions_choose_who_counts(rate):
        return None
    bins = both.cells.keys[BIN]
    by_bin = column_table(both, bins, group, reference)
    decided = np.stack([by_bin.people @ NOT_SELECTED.mask, by_bin.people @ SELECTED.mask], axis=-2)
    if _bins_hide_the_decision(both, decided.sum((0, 1)), group, reference):
        return None
    band = _bands(decided)
    table = column_table(both, Factor(band[bins.codes], range(band.max() + 1)), group, reference)
    is_blind = _lacks_labels(table)
    if is_blind and needs_label(rate):
        return None
    draws = resampled_weights(table)

    mix, within = Composition.of(misses_and_hits(table.weights, rate)).parts()
    if not np.isfinite(mix + within):
        return None
    drawn_mix, drawn_within = Composition.of(misses_and_hits(draws, rate)).parts()
    if is_blind:
        expected = observed = Estimate(None, reason="It needs labels for people with either decision.")
    else:
        expected, observed = _outcomes(table.weights, draws, alpha)
    return ScoreSplit(
        bands=table.shape[2],
        mix=with_normal_interval(mix, drawn_mix, alpha),
        rate=with_normal_interval(within, drawn_within, alpha),
        outcomes_expected=expected,
        outcomes_observed=observed,
    )


def _bands(decided: Floats) -> Ints:
    """Each bin's band, from (period, group, decision, bin) people.

    Bands hold about equal numbers. They are also cut where each decision starts and ends, so that no band straddles
    a threshold, where a shift of people within it would pass for a change in treatment.
    """
    fewest_people = decided.sum((2, 3)).min()
    bands = np.clip(fewest_people // _PEOPLE_IN_A_BAND, _FEWEST_BANDS, _MOST_BANDS)
    people = decided.sum((0, 1, 2))
    quantile = (np.cumsum(people) - people) * bands // people.sum()
    starts = set((np.flatnonzero(np.diff(quantile)) + 1).tolist())
    for one_decision in decided.reshape(-1, len(people)):
        used = np.flatnonzero(one_decision)
        if len(used):
            starts.update([used[0], used[-1] + 1])
    return np.searchsorted(sorted(starts - {0}), np.arange(len(people)), side="right")


def _bins_hide_the_decision(both: Tally, decided: Floats, group: Group, reference: Group) -> bool:
    """Whether the decisions mostly part within crowded bins of unequal scores. `decided` is (decision, bin) people."""
    cells = both.cells
    in_pair = in_group(cells, group) | in_group(cells, reference)
    weight, total, squares = (cells.keys[BIN].totals(cells.sums[name] * in_pair) for name in ("w", "s", "s2"))
    has_unequal_scores = weight * squares > total**2 * (1 + 1e-9)
    is_crowded = weight > _CROWDED * weight.sum()
    parted = decided.min(0)
    return bool(parted[has_unequal_scores & is_crowded].sum() > parted.sum() / 2)


def _lacks_labels(table: Totals) -> bool:
    """Whether a group's base rate cannot be known in some period."""
    periods = [Confusion(table[period].sum(1)) for period in (BEFORE, AFTER)]
    return any(np.isnan(period.values([BASE_RATE])).any() for period in periods)


def _outcomes(weights: Floats, draws: Floats, alpha: float) -> tuple[Estimate, Estimate]:
    """The change in the ratio of base rates that the mix of scores foretells, and the whole of that change."""
    mix, within = Composition.of(misses_and_hits(weights, BASE_RATE)).parts()
    if not np.isfinite(mix + within):
        undefined = Estimate(None, reason="The ratio of the base rates is undefined.")
        return undefined, undefined
    drawn_mix, drawn_within = Composition.of(misses_and_hits(draws, BASE_RATE)).parts()
    with np.errstate(invalid="ignore"):
        drawn_change = drawn_mix + drawn_within
    return with_normal_interval(mix, drawn_mix, alpha), with_normal_interval(mix + within, drawn_change, alpha)
