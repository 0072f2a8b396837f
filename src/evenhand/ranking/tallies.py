"""The two tallies of a recommender's log, one of its users and one of its creators, and what each measures.

One user's impressions are not independent. So each user is hashed to a bucket, the cells keep the buckets apart,
and intervals come from how the buckets differ (`evenhand.stats.clusters`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.counts import Counts
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.errors import InputError, quoted
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Json
from evenhand.ranking.item_tags import TagGrouping
from evenhand.result import InputFile
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.clusters import share_bounds

BUCKET = "@bucket"
"""The key that holds a hash of the user."""
MAX_GROUPS = 2000

Side = Literal["users", "creators"]


@dataclass(frozen=True)
class Quality:
    """A mean over users of how good their lists are."""

    among: str
    """The sum that counts the users for whom it is defined."""
    meaning: str
    share: bool = True


@dataclass(frozen=True)
class Exposure:
    """A group's share of what was shown, over its share of what is due. Both name sums of a `CreatorTally`."""

    shown: str
    due: str
    meaning: str


QUALITIES = {
    "hit_rate": Quality("judged", "the share of lists with a relevant item in the top k"),
    "ndcg": Quality(
        "judged", "how near the top the relevant items are, from 0 to 1 for the best order (NDCG)", share=False
    ),
    "recall": Quality("judged", "the share of a user's relevant items that are in the top k"),
    "completion_rate": Quality("started", "the share of started items that a user completes"),
}
EXPOSURES = {
    "exposure_ratio": Exposure("n", "items", "the group's share of impressions over its share of the catalogue"),
    "discounted_exposure_ratio": Exposure(
        "discounted", "items", "the same, with each impression weighted by 1 / log2(1 + rank)"
    ),
    "exposure_to_merit_ratio": Exposure(
        "discounted", "merit", "the group's share of discounted exposure over its share of merit"
    ),
}
_WHY_UNDEFINED = {
    "judged": "Nobody in the group has a relevant item.",
    "started": "Nobody in the group has started an item.",
}


@dataclass(frozen=True, eq=False, repr=False)
class LogTally(Counts):
    """Sums from a log, by group and `BUCKET`. Of its `columns`, only the groups and their missing values are set."""

    side: ClassVar[Side]
    own_sums: ClassVar[tuple[str, ...]]
    """Its sums besides `rows` and `n`, which are equal."""

    @classmethod
    def of(
        cls,
        columns: Columns,
        groups: Mapping[str, Factor],
        buckets: Floats,
        sums: Mapping[str, Floats],
        notes: Sequence[str],
        files: Sequence[InputFile],
        account: Account,
    ) -> Self:
        """Tally the rows that a query gave. `sums` has `n` and `own_sums`, in which NaN is a sum of nothing."""
        bucket = Factor(buckets.astype(np.intp), range(int(buckets.max()) + 1))
        kept = {name: np.nan_to_num(sums[name]) for name in ("n", *cls.own_sums)}
        cells = Cells({**groups, BUCKET: bucket}, {"rows": kept["n"], **kept})
        if len(cells.rollup(columns.plain_groups)) > MAX_GROUPS:
            raise InputError(
                f"{quoted(columns.plain_groups)} form over {MAX_GROUPS:,} groups, which is the limit for rankings. Use "
                "coarser ones, or --bins."
            )
        return cls.pool([cls(columns, cells, tuple(notes), tuple(files), account)])

    @property
    def members(self) -> Floats:
        """What makes the size of a group, in each cell: its users, or its items in the catalogue."""
        raise NotImplementedError

    def panel(self, by: Sequence[str], alpha: float) -> Panel:
        """Every metric of this side, for the groups that the attributes `by` form."""
        overlaps = len(by) == 1 and by[0] in self.columns.tags
        grouping = TagGrouping.of_tags(self.cells, by[0]) if overlaps else Grouping.of(self.cells, by)
        return Panel.of(self.side, grouping, self._entries(grouping), alpha)

    def find(self, metric: str, by: Sequence[str], alpha: float) -> tuple[Measured, int]:
        """The table that `panel` measures, and a metric's row in it."""
        panel = self.panel(by, alpha)
        return panel.measured, list(panel.entries).index(metric)

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        raise NotImplementedError

    def _by_bucket(self, grouping: Grouping, name: str) -> Floats:
        """One of the sums, as a (groups, buckets) array."""
        buckets = self.cells.keys[BUCKET]
        return grouping.totals(self.cells.sums[name], buckets.codes, len(buckets.levels))

    def __repr__(self) -> str:
        return f"<Tally of a log's {self.side} by {', '.join(self.columns.groups)}>"

    # Stored approvals hold a hash of the stored form, so that form cannot change. It has the layout of a tally of
    # decisions, with the side under "task" and constants where a log has nothing to say.

    def _stored_settings(self) -> Json:
        return replace(self.columns, task=self.side).to_dict()

    def _stored_cells(self) -> Cells:
        keys, sums = self.cells.keys, self.cells.sums
        constant = np.zeros(len(self.cells), dtype=np.intp)
        stored_keys = {name: keys[name] for name in keys if name != BUCKET}
        stored_keys |= {DECISION: Factor(constant, [0]), LABEL: Factor(constant, [None]), BUCKET: keys[BUCKET]}
        stored_sums = dict.fromkeys(("rows", "n", "w", "w2"), sums["n"])
        stored_sums |= {name: sums[name] for name in self.own_sums}
        return Cells(stored_keys, stored_sums)

    @classmethod
    def from_dict(cls, saved: Json) -> Self:
        """Rebuild a tally of this side from what `to_dict` gave."""
        columns = Columns.of(**saved["columns"] | {"task": None})
        return cls.pool([cls._restored(saved, columns, [*columns.keys, BUCKET], ["rows", "n", *cls.own_sums])])


@dataclass(frozen=True, eq=False, repr=False)
class UserTally(LogTally):
    """`n` counts users, `judged` those with a relevant item, and `started` those who started one.

    Each of the `QUALITIES` is the sum of its users' own values, so every user counts once.
    """

    side = "users"
    own_sums = (*QUALITIES, "judged", "started")

    @property
    def members(self) -> Floats:
        return self.cells.sums["n"]

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        return {name: self._mean(grouping, name, quality) for name, quality in QUALITIES.items()}

    def _mean(self, grouping: Grouping, name: str, quality: Quality) -> Entry:
        total = self._by_bucket(grouping, name)
        users = self._by_bucket(grouping, quality.among)

        def bounds(tail: float | Floats) -> Bounds:
            return share_bounds(total, users, users, tail)

        return Entry(bounds, quality.meaning, _WHY_UNDEFINED[quality.among], share=quality.share, headline=True)


@dataclass(frozen=True, eq=False, repr=False)
class CreatorTally(LogTally):
    """`n` counts impressions, and `discounted` weighs each by 1 / log2(1 + rank).

    `items` and `merit` describe the catalogue and belong to no user, so bucket 0 holds them. Groups share the
    impressions, so they are judged by `lowest`, and not by the gaps of a panel.
    """

    side = "creators"
    own_sums = ("discounted", "items", "merit")

    @property
    def members(self) -> Floats:
        return self.cells.sums["items"]

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        return {name: self._ratio(grouping, exposure) for name, exposure in EXPOSURES.items()}

    def _ratio(self, grouping: Grouping, exposure: Exposure) -> Entry:
        shown = self._by_bucket(grouping, exposure.shown)
        # Tags overlap, so the whole is not the sum of the groups.
        shown_of_all = np.broadcast_to(self._by_bucket(Grouping.of(self.cells, []), exposure.shown), shown.shape)
        due = grouping.totals(self.cells.sums[exposure.due])
        over_due_share = np.divide(
            self.cells.sums[exposure.due].sum(), due, out=np.full(len(due), np.nan), where=due > 0
        )

        def bounds(tail: float | Floats) -> Bounds:
            shares = share_bounds(shown, shown_of_all, np.ones(1), tail)
            return shares.map(lambda share: share * over_due_share)

        return Entry(bounds, exposure.meaning, f"The group has no {exposure.due}.")


def lowest(panel: Panel, metric: str, checks: int = 1, among: Bools | None = None) -> tuple[Estimate, int]:
    """The least value of any known group, or of those in `among`, and that group's position.

    The least value is under the least lower bound only if its own group's bound errs. It is over the least upper
    bound if any group's does, so that side is corrected for the groups and for `checks` looks (Bonferroni).
    """
    measured = panel.measured
    row = list(panel.entries).index(metric)
    counted = measured.grouping.known if among is None else among
    each = measured.each[row].map(lambda values: np.where(counted, values, np.nan))
    if np.isnan(each.value).all():
        return Estimate(None, reason=panel.entries[metric].reason), 0
    corrected = measured.bounds(measured.alpha / 2 / checks / len(each.value))[row]
    high = np.nanmin(np.where(counted, corrected.high, np.nan))
    group = int(np.nanargmin(each.value))
    return Estimate.of(each.value[group], np.nanmin(each.low), high), group


def tally_from_dict(saved: Json) -> Tally | LogTally:
    """Rebuild a stored tally of any sort: of decisions, of users or of creators."""
    for sort in (UserTally, CreatorTally):
        if saved["columns"].get("task") == sort.side:
            return sort.from_dict(saved)
    return Tally.from_dict(saved)
