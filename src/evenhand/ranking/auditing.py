"""`evenhand.ranking.audit`: do creators get their share, and do users get equally good lists?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.breakdown import comparisons_of
from evenhand.assess.auditing.findings import findings_of
from evenhand.data.columns import Columns, Names
from evenhand.data.ids import id_of
from evenhand.data.options import RowOptions
from evenhand.errors import InputError
from evenhand.metrics.table import Grouping
from evenhand.parts import Json
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.exposure import count_creators, impressions_by_item
from evenhand.ranking.logs import Log
from evenhand.ranking.summary import describe_log
from evenhand.ranking.tables import Tables
from evenhand.ranking.tables import tables_of as tables_of
from evenhand.ranking.tallies import LogTally, Side, lowest
from evenhand.ranking.users import count_users
from evenhand.result import DictRecord, check_confidence, dict_heading
from evenhand.stats.bounds import Floats


class RankingAudit(DictRecord):
    """The result of `evenhand.ranking.audit`."""

    kind = "ranking"


@dataclass(frozen=True)
class Counted:
    """A log's tallies by side, "users" or "creators", and what the log shows of the catalogue."""

    tables: Tables
    rows: int
    tallies: Mapping[Side, LogTally]
    catalogue: Json | None
    options: Json
    reading: Json

    @classmethod
    def of(cls, shown: Any, tables: Tables, options: Mapping[str, Any]) -> "Counted":
        """Count a log. `options` are the `RowOptions`."""
        if options.get("join") is not None:
            raise InputError("A log takes its other tables as items, creators, users and relevant, not as a join.")
        columns = Columns.for_job("ranking", **options)
        if not tables.item_groups and not tables.user_groups:
            raise InputError("Name the groups of creators (--item-group), of users (--user-group), or both.")
        if tables.user_groups and tables.relevant is None and tables.completed is None:
            raise InputError(
                "Groups of users are compared on what was relevant (--relevant) or completed (--completed). Give one."
            )
        log = Log(shown, tables, columns)
        tallies: dict[Side, LogTally] = {}
        summary = None
        if tables.user_groups:
            tallies["users"] = count_users(log)
        if tables.item_groups:
            catalogue, counts = Catalogue.of(tables, columns), impressions_by_item(log)
            tallies["creators"] = count_creators(log, catalogue, counts)
            by_id: dict[str | None, float] = defaultdict(float)
            for spelling, count in counts.items():
                by_id[id_of(spelling)] += count
            each = np.array([by_id[one] for one in catalogue.ids])
            summary = {"items": len(each), **_spread(each)}
            if catalogue.creator is not None:
                known = [level is not None for level in catalogue.creator.levels]
                summary |= {"creators": sum(known)} | {
                    f"creator_{k}": v for k, v in _spread(catalogue.creator.totals(each)[known]).items()
                }
        return cls(tables, log.rows, tallies, summary, columns.to_dict(), describe_log(log, tallies.values()))

    def audit(self, confidence: float) -> RankingAudit:
        """Measure the tallies."""
        alpha, tables = check_confidence(confidence), self.tables
        unasked = {"exposure_to_merit_ratio": tables.merit, "completion_rate": tables.completed} | dict.fromkeys(
            ["hit_rate", "ndcg", "recall"], tables.relevant
        )
        unasked = {name: None for name, given in unasked.items() if given is None}
        found: Json = {
            "definitions": {},
            "findings": [],
            "creators": [],
            "lowest": [],
            "catalogue": self.catalogue,
            "users": [],
            "gaps": [],
        }
        for side, tally in self.tallies.items():
            parts = [tally.panel(by, alpha) for by in comparisons_of(tally.columns.groups)]
            entries = {name: entry for name, entry in parts[0].entries.items() if name not in unasked}
            found["definitions"] |= {
                name: {"meaning": e.meaning, "family": side, "share": e.share, "headline": True}
                for name, e in entries.items()
            }
            for part in parts:
                panel, extra = part, _per_item(tally, part.measured.grouping) if side == "creators" else None
                for i, entry in enumerate(
                    {"group": g, "n": int(n), "metrics": m}
                    for g, n, m in zip(
                        part.measured.grouping.groups(),
                        part.measured.grouping.totals(tally.cells.sums["n"]),
                        part.measured.estimates(len(part.entries)),
                    )
                ):
                    found[side].append(
                        entry
                        | (extra[i] if extra else {})
                        | {"metrics": {name: entry["metrics"][name] for name in entries}}
                    )
                for name in entries:
                    if side == "users":
                        found["gaps"].append(panel.measured.gap(list(panel.entries).index(name)).to_dict())
                    else:
                        least, group = lowest(panel, name)
                        found["lowest"].append(
                            {
                                "by": list(part.measured.grouping.keys),
                                "metric": name,
                                "estimate": least.to_dict(),
                                "group": part.measured.grouping.group(group),
                            }
                        )
            if side == "users":
                found["findings"] = [finding.to_dict() for finding in findings_of([], parts, alpha)]
        files = list({file["sha256"]: file for tally in self.tallies.values() for file in tally.files}.values())
        settings: Json = {
            name: list(v) if isinstance(v, tuple) else v
            for name, v in vars(tables).items()
            if isinstance(v, str | int | tuple)
        }
        settings |= self.options | {"confidence": confidence}
        notes = list(dict.fromkeys(note for tally in self.tallies.values() for note in tally.notes))
        return RankingAudit(dict_heading({"files": files}, settings, self.rows, notes, self.reading) | found)


def _per_item(tally: LogTally, grouping: Grouping) -> list[Json]:
    items, exposure = (grouping.totals(tally.cells.sums[name]) for name in ("items", "discounted"))
    return [
        {"items": int(count), "exposure_per_item": float(total / count)}
        for count, total in zip(items, exposure, strict=True)
    ]


def _spread(impressions: Floats) -> Json:
    """The share that is ever shown, and the Gini coefficient. They describe this log: both move as it grows."""
    size, total = len(impressions), impressions.sum()
    if not total:
        return {"coverage": 0.0, "gini": None}
    return {
        "coverage": float((impressions > 0).mean()),
        "gini": float((2 * np.arange(1, size + 1) - size - 1) @ np.sort(impressions) / size / total),
    }


def audit(
    shown: Any,
    user: str = "user",
    item: str = "item",
    rank: str = "rank",
    k: int | None = None,
    *,
    items: Any = None,
    item_groups: Names = None,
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
        Only this many places count. The default is the length of the longest list.
    items, item_groups
        The whole catalogue, and its columns that group the creators.
    creator, creators
        The catalogue's column of creators, and a table of them if their groups are there.
    merit : str, optional
        The catalogue's column of what each item deserves.
    users, user_groups
        A table of users, and its columns that group them. Without the table, they are columns of the log.
    relevant, gain
        A table of the (user, item) pairs that are relevant, with an optional column of gains. Or a column of the
        log with yes and no, or gains.
    completed : str, optional
        A column of the log: yes or no for an item that was started, and otherwise missing.
    request : str, optional
        The column that tells a user's lists apart, if there are several.
    first_rank : {1, 0}
        The rank of the top place.
    **options
        As for `evenhand.tally`. `exclude` and `where` choose rows of the log, and `missing` is for any table.

    Examples
    --------
    >>> log = {"user": [1] * 4, "item": list("wxyz"), "rank": [1, 2, 3, 4]}
    >>> found = audit(log, items={"item": list("wxyz"), "by": list("aabb")}, item_groups="by")
    >>> [round(group["exposure_per_item"], 3) for group in found["creators"]]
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
    )
    return Counted.of(shown, tables, options).audit(confidence)
