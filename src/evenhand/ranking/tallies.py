"""The two tallies of a recommender's log, one of its users and one of its creators, and what each measures.

One user's impressions are not independent. So each user is hashed to a bucket, the cells keep the buckets apart,
and intervals come from how the buckets differ (`evenhand.stats.clusters`).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.counts import Counts
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.errors import InputError, listing, plural, quoted
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Json
from evenhand.ranking.item_tags import TagGrouping
from evenhand.result import InputFile
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.clusters import BUCKETS, share_bounds
from evenhand.stats.paired_clusters import ClusteredShares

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
    total: str | None = None
    """The sum of their values, unless it has the metric's name."""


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
LOGGED_QUALITIES = QUALITIES | {
    "hit_rate": replace(QUALITIES["hit_rate"], among="answered", total="logged_hit_rate"),
    "ndcg": replace(QUALITIES["ndcg"], among="answered", total="logged_ndcg"),
    "recall": Quality(
        "deep",
        "the share of a list's relevant items that are in the top k, for lists that go on past k",
        total="logged_recall",
    ),
}
"""The same where relevance is a column of the log, so that a list with nothing relevant is a miss."""
LOGGED_SUMS = ("logged_hit_rate", "logged_ndcg", "logged_recall", "answered", "deep", "logged")
"""The sums that only such a log has. "logged" counts the users who were counted in that way."""
CEILING_SUMS = ("out_of_reach", "capping")
"""The sums of `ranking.ceilings`. A tally in which nobody has more than k relevant items lacks them."""
EXPOSURES = {
    "exposure_ratio": Exposure("n", "items", "the group's share of impressions over its share of the catalogue"),
    "discounted_exposure_ratio": Exposure(
        "discounted", "items", "the same, with each impression weighted by 1 / log2(1 + rank)"
    ),
    "exposure_to_merit_ratio": Exposure(
        "discounted", "merit", "the group's share of discounted exposure over its share of merit"
    ),
}
MANY_HITS = 30
"""This many users with no miss among them are more than luck."""
ALWAYS_A_HIT = (
    "Every list that is measured has a relevant item, so the hit rate cannot tell groups apart. If relevance is the "
    "response to these very lists, give it as a column of the log, keep the lists that got none, and count only a "
    "good response."
)
_MOST_GROUPS_NAMED = 8
_WHY_UNDEFINED = {
    "judged": "Nobody in the group has a relevant item.",
    "started": "Nobody in the group has started an item.",
    "answered": "It is not known whether any list of the group had a relevant item.",
    "deep": (
        "No list that has a relevant item goes on past k, so the log cannot show what was missed. Recall "
        "needs a table of relevant pairs."
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class LogTally(Counts):
    """Sums from a log, by group and `BUCKET`. Of its `columns`, only the groups and their missing values are set."""

    side: ClassVar[Side]
    own_sums: ClassVar[tuple[str, ...]]
    """Its sums besides `rows` and `n`, which are equal."""
    optional_sums: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """More sets of sums. A tally has all of a set or none."""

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
        kept = {name: np.nan_to_num(sums[name]) for name in ("n", *cls._sums_among(sums))}
        cells = Cells({**groups, BUCKET: bucket}, {"rows": kept["n"], **kept})
        if len(cells.rollup(columns.plain_groups)) > MAX_GROUPS:
            raise InputError(
                f"{quoted(columns.plain_groups)} form over {MAX_GROUPS:,} groups, which is the limit for rankings. Use "
                "coarser ones, or --bins."
            )
        return cls.pool([cls(columns, cells, tuple(notes), tuple(files), account)])

    @classmethod
    def _sums_among(cls, names: Collection[str]) -> list[str]:
        """Its own sums, and the optional ones if they are among some names."""
        present = [sums for sums in cls.optional_sums if any(name in names for name in sums)]
        return [*cls.own_sums, *(name for sums in present for name in sums)]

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

    def shares(self, metric: str, grouping: Grouping) -> ClusteredShares:
        """Each group's value of a metric by bucket, so that it can be paired with another log's."""
        raise NotImplementedError

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        raise NotImplementedError

    def in_every_bucket(self, grouping: Grouping, name: str) -> Floats:
        """One of the sums as a (groups, buckets) array, with a column for the empty buckets too."""
        return grouping.totals(self.cells.sums[name], self.cells.keys[BUCKET].numbers().astype(np.intp), BUCKETS)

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
        stored_sums |= {name: sums[name] for name in self._sums_among(sums)}
        return Cells(stored_keys, stored_sums)

    @classmethod
    def from_dict(cls, saved: Json) -> Self:
        """Rebuild a tally of this side from what `to_dict` gave."""
        columns = Columns.of(**saved["columns"] | {"task": None})
        sums = ["rows", "n", *cls._sums_among(saved["sums"])]
        return cls.pool([cls._restored(saved, columns, [*columns.keys, BUCKET], sums)])


@dataclass(frozen=True, eq=False, repr=False)
class UserTally(LogTally):
    """`n` counts users, `judged` those with a relevant item, and `started` those who started one.

    Each of the `QUALITIES` is the sum of its users' own values, so every user counts once.

    A sum never changes its meaning. So where relevance is a column of the log, the measures are in `LOGGED_SUMS`, and
    those among the `judged` are kept only because stored approvals hold their hash.
    """

    side = "users"
    own_sums = (*QUALITIES, "judged", "started")
    optional_sums = (LOGGED_SUMS, CEILING_SUMS)

    @property
    def members(self) -> Floats:
        return self.cells.sums["n"]

    @property
    def is_logged(self) -> bool:
        """Whether relevance was a column of the log."""
        return "logged" in self.cells.sums

    @property
    def qualities(self) -> Mapping[str, Quality]:
        """How each metric is read from its sums."""
        return LOGGED_QUALITIES if self.is_logged else QUALITIES

    def measured(self, metric: str) -> Floats:
        """The users in each cell whom a metric is the mean over."""
        return self.cells.sums[self.qualities[metric].among]

    def total(self, metric: str) -> Floats:
        """The sum of those users' values in each cell."""
        return self.cells.sums[self.qualities[metric].total or metric]

    @property
    def has_ceilings(self) -> bool:
        """Whether some users are known to have more relevant items than a list has places."""
        return "capping" in self.cells.sums

    def ceiling_sum(self, name: str) -> Floats:
        """One of the `CEILING_SUMS` in each cell."""
        return self.cells.sums.get(name, np.zeros(len(self.cells)))

    def with_capped_recall(self, blend: float) -> Self:
        """The same, with recall moved a share of the way to hits over min(k, relevant items)."""
        recall = np.minimum(self.total("recall") + blend * self.ceiling_sum("capping"), self.measured("recall"))
        return self._with_sums({**self.cells.sums, self.qualities["recall"].total or "recall": recall})

    def as_approved(self) -> Self:
        later = (*LOGGED_SUMS, *CEILING_SUMS)
        return self._with_sums({name: sums for name, sums in self.cells.sums.items() if name not in later})

    def counted_otherwise(self, *, logged: bool) -> bool:
        """Whether it has users who were not counted with that kind of relevance."""
        if not self.is_logged:
            return logged
        return not logged or bool((self.cells.sums["logged"] < self.cells.sums["n"]).any())

    def only(self, *, logged: bool) -> Self:
        """The same, in which users who were counted with the other kind of relevance are not measured."""
        if logged == self.is_logged:
            return self
        nobody = np.zeros(len(self.cells))
        if logged:
            return self._with_sums({**self.as_approved().cells.sums, **dict.fromkeys(LOGGED_SUMS, nobody)})
        unmeasured = dict.fromkeys(("hit_rate", "ndcg", "recall", "judged"), nobody)
        return self._with_sums({**self.as_approved().cells.sums, **unmeasured})

    def _with_sums(self, sums: Mapping[str, Floats]) -> Self:
        return replace(self, cells=Cells(self.cells.keys, dict(sums)))

    def _aligned(self, tallies: Sequence[Self]) -> Sequence[Self]:
        logged = any(tally.is_logged for tally in tallies)
        alike = [tally.only(logged=logged) for tally in tallies]
        if not any(tally.has_ceilings for tally in alike):
            return alike
        return [tally._with_ceiling_sums() for tally in alike]

    def _with_ceiling_sums(self) -> Self:
        return self._with_sums({**self.cells.sums, **{name: self.ceiling_sum(name) for name in CEILING_SUMS}})

    def left_out_notes(self) -> list[str]:
        """A note on the users who are left out of the hit rate, with those of each group."""
        everyone, measured = self.members, self.measured("hit_rate")
        left_out = everyone - measured
        if not left_out.any() or not measured.any():
            return []
        if self.is_logged:
            why = "only lists whose relevance is not known, and {} left out of hit rate and NDCG"
        else:
            why = "nothing relevant, and {} left out of hit rate, NDCG and recall"
        verb = "is" if left_out.sum() == 1 else "are"
        note = f"{plural(left_out.sum(), 'user has', 'users have')} {why.format(verb)}."
        for name in self.columns.groups:
            key = self.cells.keys[name]
            each = zip(key.levels, key.totals(left_out), key.totals(everyone), strict=True)
            most_first = sorted((one for one in each if one[1]), key=lambda one: -one[1] / one[2])
            phrases = [f"{group or '(missing)'} {lost:,.0f} ({lost / size:.1%})" for group, lost, size in most_first]
            note += f" By {name}: {listing(phrases, _MOST_GROUPS_NAMED)}."
        return [note]

    def shares(self, metric: str, grouping: Grouping) -> ClusteredShares:
        quality = self.qualities[metric]
        users = self.in_every_bucket(grouping, quality.among)
        total = self.in_every_bucket(grouping, quality.total or metric)
        return ClusteredShares.of(total, users, unseen=1 / users.sum(-1).clip(1))

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        return {name: self._mean(grouping, name, quality) for name, quality in self.qualities.items()}

    def _mean(self, grouping: Grouping, name: str, quality: Quality) -> Entry:
        total = self._by_bucket(grouping, quality.total or name)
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

    def shares(self, metric: str, grouping: Grouping) -> ClusteredShares:
        exposure = EXPOSURES[metric]
        shown = self.in_every_bucket(grouping, exposure.shown)
        of_all = self.in_every_bucket(Grouping.of(self.cells, []), exposure.shown)
        over_due_share = self._over_due_share(grouping, exposure)
        # Users are not counted here, so one unit is the group's part of a bucket, and at least one impression.
        unit = np.maximum(shown.sum(-1) / np.count_nonzero(of_all), 1) / of_all.sum()
        return ClusteredShares.of(shown, np.broadcast_to(of_all, shown.shape), unit * over_due_share, over_due_share)

    def _over_due_share(self, grouping: Grouping, exposure: Exposure) -> Floats:
        """One over each group's share of what is due, or NaN if it has none."""
        due = grouping.totals(self.cells.sums[exposure.due])
        inverse: Floats = np.divide(
            self.cells.sums[exposure.due].sum(), due, out=np.full(len(due), np.nan), where=due > 0
        )
        return inverse

    def _entries(self, grouping: Grouping) -> dict[str, Entry]:
        return {name: self._ratio(grouping, exposure) for name, exposure in EXPOSURES.items()}

    def _ratio(self, grouping: Grouping, exposure: Exposure) -> Entry:
        shown = self._by_bucket(grouping, exposure.shown)
        # Tags overlap, so the whole is not the sum of the groups.
        shown_of_all = np.broadcast_to(self._by_bucket(Grouping.of(self.cells, []), exposure.shown), shown.shape)
        over_due_share = self._over_due_share(grouping, exposure)

        def bounds(tail: float | Floats) -> Bounds:
            shares = share_bounds(shown, shown_of_all, np.ones(1), tail)
            return shares.map(lambda share: share * over_due_share)

        return Entry(bounds, exposure.meaning, f"The group has no {exposure.due}.")


class Lowest(NamedTuple):
    """The least value of any group, with the positions of the groups that give it."""

    estimate: Estimate
    group: int
    """The one that has the least value."""
    surest: int
    """The one that has the least upper bound, which is the estimate's."""


def lowest(panel: Panel, metric: str, checks: int = 1, among: Bools | None = None) -> Lowest:
    """The least value of any known group, or of those in `among`.

    The least value is under the least lower bound only if its own group's bound errs. It is over the least upper
    bound if any group's does, so that side is corrected for the groups and for `checks` looks (Bonferroni).
    """
    measured = panel.measured
    row = list(panel.entries).index(metric)
    counted = measured.grouping.known if among is None else among
    each = measured.each[row].map(lambda values: np.where(counted, values, np.nan))
    if np.isnan(each.value).all():
        return Lowest(Estimate(None, reason=panel.entries[metric].reason), 0, 0)
    corrected = measured.bounds(measured.alpha / 2 / checks / len(each.value))[row]
    highs = np.where(counted, corrected.high, np.nan)
    group = int(np.nanargmin(each.value))
    surest = group if np.isnan(highs).all() else int(np.nanargmin(highs))
    return Lowest(Estimate.of(each.value[group], np.nanmin(each.low), highs[surest]), group, surest)


def tally_from_dict(saved: Json) -> Tally | LogTally:
    """Rebuild a stored tally of any sort: of decisions, of users or of creators."""
    for sort in (UserTally, CreatorTally):
        if saved["columns"].get("task") == sort.side:
            return sort.from_dict(saved)
    return Tally.from_dict(saved)
