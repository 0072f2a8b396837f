"""Every group's estimates, kept as arrays until one is read or written.

A hundred thousand groups have over a million estimates, of which a report reads a few hundred.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
import numpy as np

from evenhand.parts import Encodable, Estimate
from evenhand.stats.bounds import Bounds


class _Bounded(msgspec.Struct, gc=False):
    """The JSON of an estimate whose three numbers are finite, which the serialiser writes without calling Python."""

    value: float
    low: float
    high: float


class EstimateTable:
    """Some metrics of some groups, from (metrics, groups) bounds and the reason why a value is undefined."""

    def __init__(self, names: Sequence[str], bounds: Bounds, reason: Callable[[int, int], str]) -> None:
        self.rows = {name: row for row, name in enumerate(names)}
        self._bounds = bounds
        self._reason = reason
        is_bounded = np.isfinite(bounds.value) & np.isfinite(bounds.low) & np.isfinite(bounds.high)
        self._unbounded: dict[int, list[str]] = {}
        rows, groups = (~is_bounded).nonzero()
        for row, group in zip(rows.tolist(), groups.tolist(), strict=True):
            self._unbounded.setdefault(group, []).append(names[row])

    def estimate(self, name: str, group: int) -> Estimate:
        """One metric of one group."""
        row = self.rows[name]
        bounds = self._bounds
        found = Estimate.of(bounds.value.item(row, group), bounds.low.item(row, group), bounds.high.item(row, group))
        return found if found.value is not None else Estimate(None, reason=self._reason(row, group))

    def encoded(self, group: int) -> dict[str, object]:
        """What stands for one group's metrics in JSON."""
        bounds = self._bounds
        numbers = bounds.value[:, group].tolist(), bounds.low[:, group].tolist(), bounds.high[:, group].tolist()
        found: dict[str, object] = dict(zip(self.rows, map(_Bounded, *numbers), strict=True))
        for name in self._unbounded.get(group, ()):
            found[name] = self.estimate(name, group)
        return found


class GroupEstimates(Encodable, Mapping[str, Estimate]):
    """One group's metrics by name. Where two tables have a name, the later one gives it."""

    __slots__ = ("_group", "_tables")

    def __init__(self, tables: Sequence[EstimateTable], group: int) -> None:
        self._tables = tables
        self._group = group

    def __getitem__(self, name: str) -> Estimate:
        for table in reversed(self._tables):
            if name in table.rows:
                return table.estimate(name, self._group)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for table in self._tables for name in table.rows})

    def __len__(self) -> int:
        return len({name for table in self._tables for name in table.rows})

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[object, ...]:
        # A table holds a function, which cannot be pickled, and every other group's figures.
        return dict, (dict(self),)

    def encoded(self) -> dict[str, object]:
        found = self._tables[0].encoded(self._group)
        for table in self._tables[1:]:
            found |= table.encoded(self._group)
        return found
