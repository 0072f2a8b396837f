"""Groups of creators whose items a recommender has stopped showing."""

from dataclasses import dataclass, field

import numpy as np

from evenhand.data.values import fold
from evenhand.monitor.census import Presence
from evenhand.ranking.tallies import BUCKET, CreatorTally


@dataclass
class Audiences:
    """One attribute of items, over the batches so far.

    One user's impressions are not independent, so a group's `people` are the users who were shown it. A tally knows
    only their buckets, which are never more.
    """

    impressions: float = 0.0
    """All those in the batches so far."""
    groups: dict[str, Presence] = field(default_factory=dict)
    """Each value that has been shown, under its folded spelling."""

    def add(self, tally: CreatorTally, attribute: str, batch: int) -> None:
        """Take the next batch, with its place."""
        cells = tally.cells.rollup([attribute, BUCKET])
        is_shown = cells.sums["n"] > 0
        key = cells.keys[attribute]
        audiences: dict[str, float] = {}
        for level, users in zip(key.levels, key.totals(is_shown.astype(float)).tolist(), strict=True):
            if users and fold(level):
                audiences[fold(level)] = users
                self.groups.setdefault(fold(level), Presence(level, new_at=None))

        everyone = len(np.unique(cells.keys[BUCKET].codes[is_shown]))
        for folded, group in self.groups.items():
            if folded in audiences:
                group.seen(audiences[folded])
            else:
                group.missed(min(tally.n * group.cautious_count / self.impressions, everyone), batch)
        self.impressions += tally.n
