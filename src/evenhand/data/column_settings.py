"""The options of a job, as its result records them."""

from collections.abc import Mapping
from typing import Self

from evenhand.data.bins import Edges
from evenhand.data.columns import Columns, Values
from evenhand.data.same import Renames
from evenhand.parts import Part


class ColumnSettings(Part, frozen=True, kw_only=True):
    """`Columns` as a result records them. Each kind of result adds its own settings in a subclass."""

    groups: tuple[str, ...] = ()
    decision: str | None = None
    score: str | None = None
    threshold: float | None = None
    top: float | None = None
    label: str | None = None
    positive: Values | None = None
    negative: Values | None = None
    count: str | None = None
    selected: str | None = None
    weight: str | None = None
    id: str | None = None
    control: tuple[str, ...] = ()
    bins: Mapping[str, Edges] | None = None
    task: str | None = None
    drop_missing: bool = False
    missing: Values | None = None
    exclude: Values | None = None
    where: Values | None = None
    label_direction: str | None = None
    score_direction: str | None = None
    tags: Values | None = None
    probabilities: tuple[str, ...] = ()
    same: Mapping[str, Renames] | None = None

    @classmethod
    def of(cls, columns: Columns, **own: object) -> Self:
        """The settings of a job on `columns`, with the fields that the subclass adds."""
        stated = {name: getattr(columns, "all_bins" if name == "bins" else name) for name in columns.to_dict()}
        return cls(**(stated | own))  # type: ignore[arg-type]


class ShortlistSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of a job that takes `top_count` and `top_within`."""

    top_count: int | Mapping[str, int] | None = None
    top_within: tuple[str, ...] = ()

    @property
    def places(self) -> str:
        """The length of a list, as in "10", "15%", or "9 to 12" where jobs differ."""
        if self.top is not None:
            return f"{100 * self.top:g}%"
        counts = list(self.top_count.values()) if isinstance(self.top_count, Mapping) else [self.top_count or 0]
        return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"
