"""What a store holds, and the operations on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.data.cells import Cells
from evenhand.data.tally import Tally
from evenhand.errors import InputError
from evenhand.govern.measures import Side
from evenhand.monitor.alerts import Acknowledgement, Alert, AlertEvent
from evenhand.monitor.pieces import Piece
from evenhand.monitor.warning_events import WarningEvent
from evenhand.output import PathLike
from evenhand.ranking.tallies import CreatorTally, LogTally
from evenhand.result import InputFile

BatchTally = Tally | LogTally
Event = AlertEvent | WarningEvent


@dataclass(frozen=True)
class Batch:
    """One batch's tally, and one more for each segment and feature, or for each side of a recommender."""

    name: str
    day: str
    version: str | None
    tally: BatchTally
    extras: Mapping[str, BatchTally]
    files: Sequence[InputFile] = ()
    """The files that its people came from. Only a batch on its way in has them."""
    read_otherwise: bool = False
    """Whether it may hold values that the policy has since called missing, or excluded."""
    pieces: Sequence[Piece] = ()
    """Its parts, days and versions, whose sum it is. A batch that an earlier release stored has none."""
    days: tuple[str, ...] = ()
    """The days that it has people of so far, if a time column says so."""
    unplaced: Mapping[str, Cells] = field(default_factory=dict)
    """The rows of its delivery that were left out with all their period, by period. It is not stored."""

    def tally_for(self, side: Side) -> BatchTally:
        """The tally that a measure of this side reads. A recommender has one for its users and one for its creators."""
        if side is Side.DECISIONS:
            return self.tally
        return self.extras.get(side.value, self.tally)

    @property
    def attributes_of_people(self) -> tuple[str, ...]:
        """The attributes by which it counts people. Those of a recommender's creators describe items."""
        return () if isinstance(self.tally, CreatorTally) else self.tally.columns.groups


@dataclass(frozen=True)
class SavedState:
    """The alarms' state as text, and the seal that says whether it can still be trusted."""

    text: str
    seal: str


def damaged(location: PathLike, how: str) -> InputError:
    """The error for content that the monitor cannot have written."""
    return InputError(
        f'The store "{location}" is damaged: {how}. Nothing was changed. Restore it from a backup, or add the '
        "batches to a new store."
    )


class Store(ABC):
    """One open transaction on one model's history. It happens whole or not at all, and no other writer comes between.

    Batches are in the order of their *positions*: texts that compare by code point, and may hold a NUL. A batch's
    *place* is its index in that order. Content that cannot be read raises `damaged`.
    """

    @abstractmethod
    def other_models(self) -> list[str]:
        """The names of the other models that share the store."""

    @abstractmethod
    def setting(self, key: str) -> str | None:
        """The text that was kept for this model under a key, if any was."""

    @abstractmethod
    def set_setting(self, key: str, value: str) -> None:
        """Keep a text for this model under a key."""

    @abstractmethod
    def meaning(self) -> str | None:
        """The settings that all its batches were counted with. A new model has none."""

    @abstractmethod
    def set_meaning(self, meaning: str) -> None:
        """Record those settings."""

    @abstractmethod
    def state(self) -> SavedState:
        """The alarms' state. Its texts are empty if none was saved."""

    @abstractmethod
    def set_state(self, state: SavedState) -> None:
        """Save the alarms' state."""

    @abstractmethod
    def batch_count(self) -> int:
        """The number of batches."""

    @abstractmethod
    def batch_names(self) -> list[str]:
        """The names of all the batches, in order."""

    @abstractmethod
    def names_between(self, first: str, last: str) -> list[str]:
        """The names of the batches from one position to another, both included, in order."""

    @abstractmethod
    def names_from_file(self, sha256: str) -> list[str]:
        """The names of the batches that were written with this among their `files`, in order."""

    @abstractmethod
    def last_position(self) -> str:
        """The position of the last batch, or "" if there is none."""

    @abstractmethod
    def batch(self, name: str) -> Batch | None:
        """The batch of this name as it was counted, if there is one."""

    @abstractmethod
    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[Batch]:
        """The batches from the place `start` to before `stop`, as they were counted."""

    @abstractmethod
    def write_batch(self, batch: Batch, position: str) -> None:
        """Add a batch. One of the same name is changed instead, and keeps its position and its day."""

    @abstractmethod
    def remove_batch(self, name: str) -> None:
        """Take a batch out."""

    @abstractmethod
    def alert(self, alert_id: int) -> Alert:
        """The alert with an id that exists. No stored alert `counts`, as that is for today's policy to say."""

    @abstractmethod
    def lasting_alerts(self) -> list[Alert]:
        """The alerts that have not recovered, oldest first."""

    @abstractmethod
    def closed_alerts(self) -> list[Alert]:
        """The alerts that are acknowledged or have recovered, oldest first."""

    @abstractmethod
    def lasting_alert_ids(self) -> dict[str, int]:
        """The id of each alert that has not recovered, by the key of its condition."""

    @abstractmethod
    def next_alert_id(self) -> int:
        """The id for a new alert: one more than the highest so far."""

    @abstractmethod
    def add_alert(self, key: str, alert: Alert) -> None:
        """Keep a new alert, under the key of its condition."""

    @abstractmethod
    def rewrite_alert(self, key: str, alert: Alert) -> None:
        """Change the key and the content of the alert with this one's id. Its acknowledgement stays."""

    @abstractmethod
    def acknowledge_alert(self, alert_id: int, acknowledgement: Acknowledgement) -> bool:
        """Acknowledge an alert, unless that was done before. Returns whether there is such an alert."""

    @abstractmethod
    def recover_alert(self, alert_id: int, batch: str) -> None:
        """Mark an alert as over at the named batch."""

    @abstractmethod
    def add_event(self, event: Event) -> None:
        """Queue an event for the webhook, under an id that has never been used."""

    @abstractmethod
    def waiting_events(self) -> dict[int, Event]:
        """The queued events by id, oldest first."""

    @abstractmethod
    def remove_event(self, event_id: int) -> None:
        """Take a delivered event off the queue."""
