"""`evenhand.ranking.audit`: do creators get their share, and do users get equally good lists?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from evenhand.assess.auditing.breakdown import comparisons_of
from evenhand.assess.auditing.findings import Finding, findings_of
from evenhand.assess.auditing.panel import Panel
from evenhand.data.columns import Columns, Names
from evenhand.data.options import ByColumn, RowOptions
from evenhand.errors import InputError
from evenhand.metrics.results import Definition, Gap, GroupResult
from evenhand.parts import changed
from evenhand.ranking.audited import (
    CatalogueSpread,
    CreatorGroup,
    LowestExposure,
    RankingSettings,
    TableName,
    UserGroup,
)
from evenhand.ranking.audited import RankingAudit as RankingAudit
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.ceilings import best_recall, ceiling_notes, outlasts_ceilings
from evenhand.ranking.exposure import count_creators, impressions_by_item
from evenhand.ranking.logs import Log
from evenhand.ranking.spread import spread_of
from evenhand.ranking.summary import describe_log
from evenhand.ranking.tables import Tables
from evenhand.ranking.tables import tables_of as tables_of
from evenhand.ranking.tallies import LogTally, Side, UserTally, lowest
from evenhand.ranking.users import count_users
from evenhand.result import DataReading, Input, check_confidence, heading, takes_words


@dataclass(frozen=True)
class Counted:
    """A log's tallies by side, and what the log shows of the catalogue."""

    tables: Tables
    rows: int
    impressions: int
    tallies: Mapping[Side, LogTally]
    catalogue: CatalogueSpread | None
    options: Columns
    reading: DataReading

    @classmethod
    def of(cls, shown: Any, tables: Tables, options: Mapping[str, object]) -> "Counted":
        """Count a log. `options` are the `RowOptions`."""
        return cls.of_log(checked_log(shown, tables, options))

    @classmethod
    def of_log(cls, log: Log) -> "Counted":
        """Count a log that is open."""
        tables, columns = log.tables, log.options
        tallies: dict[Side, LogTally] = {}
        spread = None
        if tables.user_groups:
            tallies["users"] = count_users(log)
        if tables.item_groups:
            catalogue = Catalogue.of(tables, columns)
            impressions = impressions_by_item(log)
            tallies["creators"] = count_creators(log, catalogue, impressions)
            spread = spread_of(catalogue, impressions)
        return cls(tables, log.rows, log.impressions, tallies, spread, columns, describe_log(log, tallies.values()))

    def audit(self, confidence: float) -> RankingAudit:
        """Measure the tallies."""
        alpha = check_confidence(confidence)
        users = self._views("users", alpha)
        creators = self._views("creators", alpha)
        definitions: dict[str, Definition] = {}
        for view in [*users, *creators]:
            defined = view.panel.definitions()
            definitions |= {name: changed(defined[name], headline=True) for name in view.metrics}
        files = {file.sha256: file for tally in self.tallies.values() for file in tally.files}
        notes = dict.fromkeys(note for tally in self.tallies.values() for note in tally.notes)
        findings: Sequence[Finding] = ()
        if isinstance(of_users := self.tallies.get("users"), UserTally):
            findings = findings_of([], [view.panel for view in users], alpha)
            findings = [finding for finding in findings if outlasts_ceilings(of_users, finding, alpha)]
            notes |= dict.fromkeys(ceiling_notes(of_users))
        return RankingAudit(
            **heading(Input(files=tuple(files.values())), notes, self.reading),
            settings=self._settings(confidence),
            rows=self.rows,
            impressions=self.impressions,
            definitions=definitions,
            findings=tuple(findings),
            creators=tuple(group for view in creators for group in view.creator_groups()),
            lowest=tuple(least for view in creators for least in view.lowest()),
            catalogue=self.catalogue,
            users=tuple(group for view in users for group in view.user_groups()),
            gaps=tuple(gap for view in users for gap in view.gaps()),
        )

    def _views(self, side: Side, alpha: float) -> list["_View"]:
        """One side by each attribute and each intersection, if it was counted."""
        if side not in self.tallies:
            return []
        tally = self.tallies[side]
        views = []
        for by in [*comparisons_of(tally.columns.plain_groups), *((name,) for name in tally.columns.tags)]:
            panel = tally.panel(by, alpha)
            views.append(_View(tally, panel, [name for name in panel.entries if self._has_data_for(name)]))
        return views

    def _has_data_for(self, metric: str) -> bool:
        if metric in ("hit_rate", "ndcg", "recall"):
            return self.tables.relevant is not None
        if metric == "completion_rate":
            return self.tables.completed is not None
        if metric == "exposure_to_merit_ratio":
            return self.tables.merit is not None
        return True

    def _settings(self, confidence: float) -> RankingSettings:
        tables = self.tables
        return RankingSettings(
            user=tables.user,
            item=tables.item,
            rank=tables.rank,
            k=None if tables.k is None else int(tables.k),
            first_rank=int(tables.first_rank),
            request=tables.request,
            items=_table_name(tables.items),
            item_groups=tables.item_groups,
            creator=tables.creator,
            creators=_table_name(tables.creators),
            merit=tables.merit,
            users=_table_name(tables.users),
            user_groups=tables.user_groups,
            relevant=_table_name(tables.relevant),
            gain=tables.gain,
            completed=tables.completed,
            missing=self.options.missing or None,
            exclude=self.options.exclude or None,
            where=self.options.where or None,
            confidence=float(confidence),
            tags=tables.tags or None,
            score=tables.score,
            positive=tables.positive or None,
            negative=tables.negative or None,
            same=tables.same or None,
        )


def _table_name(table: object) -> TableName:
    if isinstance(table, tuple):
        return tuple(map(str, table))
    return table if isinstance(table, str) else None


@dataclass(frozen=True)
class _View:
    """One side's tally by some of its attributes, and the metrics that the log has the data for."""

    tally: LogTally
    panel: Panel
    metrics: Sequence[str]

    def _totals(self, name: str) -> list[float]:
        totals: list[float] = self.panel.measured.grouping.totals(self.tally.cells.sums[name]).tolist()
        return totals

    def groups(self) -> list[GroupResult]:
        measured = self.panel.measured
        each = zip(measured.grouping.groups(), self._totals("n"), measured.estimates(), strict=True)
        return [
            GroupResult(group=group, n=int(n), metrics={name: estimates[name] for name in self.metrics})
            for group, n, estimates in each
        ]

    def user_groups(self) -> list[UserGroup]:
        assert isinstance(self.tally, UserTally)
        measured = {name: self._totals(self.tally.qualities[name].among) for name in self.metrics}
        best = best_recall(self.tally, self.panel.measured.grouping).tolist()
        return [
            UserGroup(
                group=found.group,
                n=found.n,
                metrics=found.metrics,
                measured={name: int(users[place]) for name, users in measured.items()},
                best_recall=best[place] if self.tally.has_ceilings and measured["recall"][place] else None,
            )
            for place, found in enumerate(self.groups())
        ]

    def creator_groups(self) -> list[CreatorGroup]:
        each = zip(self.groups(), self._totals("items"), self._totals("discounted"), strict=True)
        return [
            CreatorGroup(
                group=found.group,
                n=found.n,
                metrics=found.metrics,
                items=int(items),
                exposure_per_item=exposure / items,
            )
            for found, items, exposure in each
        ]

    def gaps(self) -> list[Gap]:
        return [self.panel.measured.gap(row) for row, name in enumerate(self.panel.entries) if name in self.metrics]

    def lowest(self) -> list[LowestExposure]:
        grouping = self.panel.measured.grouping
        found = []
        for name in self.metrics:
            least = lowest(self.panel, name)
            found.append(
                LowestExposure(
                    by=tuple(grouping.keys),
                    metric=name,
                    estimate=least.estimate,
                    group=grouping.group(least.group),
                    surest=grouping.group(least.surest),
                )
            )
        return found


def checked_log(shown: Any, tables: Tables, options: Mapping[str, object]) -> Log:
    """Open a log, if its settings make an audit. `options` are the `RowOptions`."""
    if options.get("join") is not None:
        raise InputError("A log takes its other tables as items, creators, users and relevant, not as a join.")
    columns = Columns.for_job("ranking audit", **options)
    if not tables.item_groups and not tables.user_groups:
        raise InputError("Name the groups of creators (--item-group), of users (--user-group), or both.")
    if tables.user_groups and tables.relevant is None and tables.completed is None:
        raise InputError(
            "Groups of users are compared on what was relevant (--relevant) or completed (--completed). Give one."
        )
    return Log(shown, tables, columns)


@takes_words
def audit(
    shown: Any,
    user: str = "user",
    item: str = "item",
    rank: str = "rank",
    k: int | None = None,
    *,
    items: Any = None,
    item_groups: Names = None,
    tags: Names | ByColumn = None,
    users: Any = None,
    user_groups: Names = None,
    relevant: Any = None,
    creator: str | None = None,
    creators: Any = None,
    completed: str | None = None,
    merit: str | None = None,
    gain: str | None = None,
    request: str | None = None,
    first_rank: int = 1,
    score: str | None = None,
    positive: ByColumn = None,
    negative: ByColumn = None,
    same: Mapping[str, Mapping[Any, Any]] | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    confidence: float = 0.95,
    **options: Unpack[RowOptions],
) -> RankingAudit:
    """Audit a recommender from its log, with intervals that treat the user as the unit.

    Parameters
    ----------
    shown
        The log, in any form that `evenhand.tally` takes: one row for each impression.
    user, item, rank : str
        Its columns. The other tables use the same names.
    k : int, optional
        Only this many places count. The default is every place, down to the highest rank in the log.
    items, item_groups
        The whole catalogue, and its columns that group the creators.
    tags : str, list of str or dict, optional
        Groups of items that overlap, such as genres, declared as for `evenhand.tally`.
    creator, creators
        The catalogue's column of creators, and a table of them if their groups are there.
    merit : str, optional
        The catalogue's column of what each item deserves.
    users, user_groups
        A table of users, and its columns that group them. Without the table, they are columns of the log.
    relevant, gain
        A table of the (user, item) pairs that are relevant, with an optional column of gains or of yes and no. Or
        such a column of the log, in which case a list with nothing relevant is a miss.
    completed : str, optional
        A column of the log: yes or no for an item that was started, and otherwise missing.
    request : str, optional
        The column that tells a user's lists apart, if there are several.
    first_rank : {1, 0}
        The rank of the top place.
    score : str, optional
        In place of `rank`, a column of scores. Each list is its `k` highest.
    positive, negative : dict, optional
        The values of `relevant`, `gain` or `completed` that mean yes and no, as in ``{"action": "clicked"}``.
    same : dict, optional
        Values of an attribute of users or items that are one group, as for `evenhand.tally`.
    **options
        As for `evenhand.tally`. `exclude` and `where` choose rows of the log, and `missing` is for any table.

    Examples
    --------
    >>> log = {"user": [1] * 4, "item": list("wxyz"), "rank": [1, 2, 3, 4]}
    >>> found = audit(log, items={"item": list("wxyz"), "by": list("aabb")}, item_groups="by")
    >>> [round(group.exposure_per_item, 3) for group in found.creators]
    [0.815, 0.465]
    """
    tables = tables_of(
        user=user,
        item=item,
        rank=rank,
        k=k,
        first_rank=first_rank,
        items=items,
        item_groups=item_groups,
        tags=tags,
        users=users,
        user_groups=user_groups,
        relevant=relevant,
        creator=creator,
        creators=creators,
        completed=completed,
        merit=merit,
        gain=gain,
        request=request,
        bins=bins,
        score=score,
        positive=positive,
        negative=negative,
        same=same,
    )
    return Counted.of(shown, tables, options).audit(confidence)
