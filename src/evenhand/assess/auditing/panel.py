"""Metrics beyond the confusion table, in the one shape that an audit shows them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.metrics.gaps import Measured
from evenhand.metrics.results import Definition
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Bools, Bounds, Floats, stack


@dataclass(frozen=True)
class Entry:
    """One metric for every group."""

    bounds: Callable[[float | Floats], Bounds]
    meaning: str
    reason: str = "The group has nobody that it can be measured on."
    share: bool = False
    """Whether it reads as a percentage."""
    headline: bool = False
    """Whether its gap can be a finding."""

    def withheld(self, selective: Bools) -> "Entry":
        """A metric of labelled people, without its values for the groups in which they do not stand for the rest."""
        if not selective.any():
            return self
        reason = "It cannot be known from the labelled alone: who has a label depends on the decision."
        return replace(self, bounds=lambda tail: self.bounds(tail).where(~selective), reason=reason)


@dataclass(frozen=True)
class Panel:
    """Some metrics of one family ("scores", "regression", "classes" or "custom") for one comparison."""

    family: str
    entries: Mapping[str, Entry]
    measured: Measured

    @classmethod
    def of(cls, family: str, grouping: Grouping, entries: Mapping[str, Entry], alpha: float) -> "Panel":
        """Measure the entries and their gaps."""
        listed: Sequence[Entry] = list(entries.values())
        measured = Measured.of(
            grouping,
            list(entries),
            lambda tail: stack([entry.bounds(tail) for entry in listed]),
            alpha,
            lambda row, _: listed[row].reason,
        )
        return cls(family, entries, measured)

    def withheld(self, selective: Bools) -> "Panel":
        """The panel with each entry `withheld`."""
        if not selective.any():
            return self
        entries = {name: entry.withheld(selective) for name, entry in self.entries.items()}
        return Panel.of(self.family, self.measured.grouping, entries, self.measured.alpha)

    def definitions(self) -> dict[str, Definition]:
        """What each of its metrics means."""
        return {
            name: Definition(meaning=entry.meaning, family=self.family, share=entry.share, headline=entry.headline)
            for name, entry in self.entries.items()
        }
