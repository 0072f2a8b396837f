"""The result of a scan for subgroups, and its parts."""

from collections.abc import Mapping
from typing import Literal

from evenhand.data.column_settings import ColumnSettings
from evenhand.parts import Estimate, Part
from evenhand.result import Record

Side = Literal["higher", "lower"]


class Subgroup(Part, frozen=True, kw_only=True):
    """People who fare worse than everyone else."""

    where: Mapping[str, str | None]
    """The condition on each column, in words. None stands for a missing value."""
    n: int
    estimate: Estimate
    """Their rate, with an interval that allows for the search."""
    rest: Estimate
    """Everyone else's rate."""
    direction: Side
    p_value: float
    """It allows for the search."""


class ScanSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of `evenhand.scan`."""

    features: tuple[str, ...]
    metric: str
    favorable: str | None
    depth: int
    min_size: int
    confidence: float


class Scan(Record, frozen=True, kw_only=True, tag="scan"):
    """The result of `evenhand.scan`."""

    settings: ScanSettings
    rows: int
    definition: str
    """The rate in words."""
    overall: Estimate
    candidates: int
    """How many subgroups could have been found, counting each direction."""
    subgroups: list[Subgroup]
    """They are distinct, and the strongest comes first."""
