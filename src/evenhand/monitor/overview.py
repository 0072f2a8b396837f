"""`evenhand.monitor_overview`: every model of a store at a glance, from the summaries that their runs saved."""

import datetime
import json
from collections.abc import Sequence

from evenhand.errors import InputError, closest
from evenhand.govern.files import GuardedRecord
from evenhand.monitor.store_database import FORMAT, Access, transaction
from evenhand.monitor.store_location import StoreLocation
from evenhand.monitor.summaries import SUMMARY_KEY, ModelSummary
from evenhand.output import PathLike
from evenhand.parts import Part, from_plain
from evenhand.result import Input, heading

WORST_FIRST = ("breach", "warning", None, "inconclusive", "pass")
_URGENT_FIRST = (1, 3, 0)


class OverviewSettings(Part, frozen=True, kw_only=True):
    """The day on which freshness was judged, and the models that were left out."""

    today: str
    skip: tuple[str, ...]


class Overview(GuardedRecord, frozen=True, kw_only=True, tag="overview"):
    """The verdict, open alerts and freshness of each model in a store, worst first."""

    settings: OverviewSettings
    models: tuple[ModelSummary, ...]

    @property
    def exit_status(self) -> int:
        """For cron: 1 if any model has an open breach of a binding limit, 3 if any needs attention, else 0."""
        return min((model.exit_status for model in self.models), key=_URGENT_FIRST.index, default=0)

    def to_prometheus(self, path: PathLike | None = None) -> str:
        """Each model's row as gauges in Prometheus's text format. It needs the `prometheus` extra."""
        from evenhand.monitor.overview_gauges import prometheus  # It imports this module.

        return prometheus(self, self._allowed(path))


def monitor_overview(
    store: PathLike | None = None, *, skip: str | Sequence[str] = (), today: datetime.date | None = None
) -> Overview:
    """One row for each model in a monitor's store. It needs no policies, and only reads.

    Parameters
    ----------
    store : path or str, optional
        A SQLite file or a PostgreSQL address. The default is `EVENHAND_STORE`.
    skip : str or list of str
        Models to leave out, such as retired ones.
    today : date, optional
        The day on which freshness is judged.

    Examples
    --------
    >>> import evenhand, tempfile
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}}
    >>> batch = {"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [500, 1500, 1000, 1000]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     status = evenhand.Monitor(policy, f"{folder}/store.db").add(batch, batch="2027-01")
    ...     [(row.model, row.verdict) for row in monitor_overview(f"{folder}/store.db").models]
    [('credit', 'breach')]
    """
    location = StoreLocation.of(store)
    today = today or datetime.date.today()
    skip = (skip,) if isinstance(skip, str) else tuple(skip)
    rows = _rows(location, today)
    for model in skip:
        if model not in rows:
            raise InputError(f'The store has no model "{model}" to skip. {closest(model, rows)}')
    shown = [row for model, row in rows.items() if model not in skip]
    if not shown:
        raise InputError(f'The store "{location}" has no models to show. `evenhand monitor add` starts one.')
    overview = Overview(
        **heading(Input()),
        settings=OverviewSettings(today=today.isoformat(), skip=skip),
        models=tuple(sorted(shown, key=_rank)),
    )
    return overview.guarding([location.file] if location.file else [])


def _rows(location: StoreLocation, today: datetime.date) -> dict[str, ModelSummary]:
    with transaction(location, Access.READ) as database:
        if database.format < FORMAT:
            raise InputError(
                f'"{location}" is from an earlier Evenhand, which did not record whose history it holds. Run '
                "`evenhand monitor status` once with its model's policy."
            )
        models = database.models()
        saved = dict(database.rows("SELECT model, value FROM meta WHERE key = ?", SUMMARY_KEY))
        waiting = dict(database.rows("SELECT model, count(*) FROM outbox GROUP BY model"))
    return {model: _summary(model, saved.get(model, "")).on(today, waiting.get(model, 0)) for model in models}


def _summary(model: str, saved: str) -> ModelSummary:
    """One summary that is missing or damaged must not hide the other models."""
    try:
        return from_plain(json.loads(saved), ModelSummary)
    except ValueError:
        return ModelSummary(model=model)


def _rank(row: ModelSummary) -> tuple[int, int, int, str]:
    return WORST_FIRST.index(row.verdict), _URGENT_FIRST.index(row.exit_status), -len(row.alerts), row.model
