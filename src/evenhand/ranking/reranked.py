"""The result of re-ranking a batch, and its parts."""

import functools
from collections.abc import Callable, Iterable
from typing import Self

from evenhand.parts import Json, Part, changed, from_plain
from evenhand.result import DataReading, Input, Record, Result
from evenhand.stats.bounds import Ints
from evenhand.words import Words


class RerankingSettings(Part, frozen=True, kw_only=True):
    """The settings of `rerank`, but for the floors and targets, which each group of creators holds."""

    k: int
    discount: bool
    max_user_gap: float | None
    seed: int | None


class ExposureShare(Part, frozen=True, kw_only=True):
    """A group of creators' share of all exposure, and the range that was asked for."""

    name: str | None
    before: float
    after: float
    least: float
    most: float


class LowestRatio(Part, frozen=True, kw_only=True):
    """The least shown group of creators in the new lists, by one of a policy's criteria."""

    criterion: str
    name: str
    value: float


class RelevanceLoss(Part, frozen=True, kw_only=True):
    """The share of their relevance that a group of users gave up, in its `n` lists."""

    name: str | None
    n: int
    loss: float


class FloorCost(Part, frozen=True, kw_only=True):
    """What weaker or stronger floors would cost."""

    floor_met: float
    """Among the groups that started under their floors, the lowest exposure as a multiple of its floor."""
    relevance_kept: float
    user_gap: float


class ScoreCost(Part, frozen=True, kw_only=True):
    """The cost in the model's own units. Unlike `relevance_kept`, its fall does not depend on where zero lies."""

    before: float
    """The mean score of a place in the model's own lists, weighted as exposure is."""
    after: float
    zero: float
    """The score from which relevance is counted: 0, or the lowest score that is not demoted if that is negative."""
    replaced: float
    """The share of places that hold an item which was not in the model's own list."""


class RerankingRecord(Record, frozen=True, kw_only=True, tag="reranking"):
    """What a re-ranking achieved. It holds nothing of any one user."""

    settings: RerankingSettings
    rows: int
    met: bool
    relevance_kept: float
    user_gap: float
    creators: tuple[ExposureShare, ...]
    users: tuple[RelevanceLoss, ...]
    tradeoff: tuple[FloorCost, ...]
    scores: ScoreCost | None = None
    lowest: tuple[LowestRatio, ...] = ()


class Reranking(Result):
    """The result of `rerank`. Its figures describe this batch, in the model's own scores, so they have no interval."""

    kind = "reranking"
    content_type = RerankingRecord

    def __init__(
        self,
        record: RerankingRecord,
        top: Ints | None = None,
        tradeoff: Callable[[], tuple[FloorCost, ...]] | None = None,
    ) -> None:
        # The trade-off takes longer than the lists, so a fresh result finds it only when it is asked for.
        self._record = record
        self._top = top
        self._find_tradeoff = tradeoff

    @property
    def top(self) -> Ints:
        """The (users, k) columns of `scores` to show, in order, and -1 where a user has too few candidates."""
        if self._top is None:
            raise AttributeError("A saved re-ranking holds its figures, and not its lists. Re-rank again for those.")
        return self._top

    @property
    def format(self) -> int:
        """The version of its JSON."""
        return self._record.format

    @property
    def version(self) -> str:
        """The version of Evenhand that made it."""
        return self._record.version

    @property
    def input(self) -> Input:
        """What it was computed from."""
        return self._record.input

    @property
    def reading(self) -> DataReading | None:
        """How the data was read, if that is recorded."""
        return self._record.reading

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about the data."""
        return self._record.notes

    @property
    def made(self) -> str | None:
        """The day on which it was computed."""
        return self._record.made

    @property
    def words(self) -> Words | None:
        """The user's own words for its reports."""
        return self._record.words

    @property
    def withhold_under(self) -> int | None:
        """The size of group under which its pages withhold figures, if one was given."""
        return self._record.withhold_under

    @property
    def settings(self) -> RerankingSettings:
        """How the lists were chosen."""
        return self._record.settings

    @property
    def rows(self) -> int:
        """The number of lists."""
        return self._record.rows

    @property
    def met(self) -> bool:
        """Whether every demand is met."""
        return self._record.met

    @property
    def relevance_kept(self) -> float:
        """The lists' relevance, as a share of that of the model's own top k."""
        return self._record.relevance_kept

    @property
    def scores(self) -> ScoreCost | None:
        """The mean score before and after, and the share of places that changed hands."""
        return self._record.scores

    @property
    def user_gap(self) -> float:
        """The largest difference between two user groups' losses."""
        return self._record.user_gap

    @property
    def creators(self) -> tuple[ExposureShare, ...]:
        """Each group of creators' exposure."""
        return self._record.creators

    @property
    def lowest(self) -> tuple[LowestRatio, ...]:
        """The lowest exposure ratio as the demands weigh places, then the other way. Empty without a catalogue."""
        return self._record.lowest

    @property
    def users(self) -> tuple[RelevanceLoss, ...]:
        """Each group of users' loss."""
        return self._record.users

    @functools.cached_property
    def tradeoff(self) -> tuple[FloorCost, ...]:
        """What weaker and stronger floors would cost. It is empty without floors."""
        return self._record.tradeoff if self._find_tradeoff is None else self._find_tradeoff()

    def with_notes(self, notes: Iterable[str]) -> "Reranking":
        """The same result with other notes."""
        return self._with(notes=tuple(notes))

    def with_lowest(self, lowest: Iterable[LowestRatio]) -> "Reranking":
        """The same result, with the ratios that a catalogue gives."""
        return self._with(lowest=tuple(lowest))

    def _with(self, **fields: object) -> Self:
        return type(self)(changed(self._record, **fields), self._top, self._find_tradeoff)

    def encoded(self) -> RerankingRecord:
        return changed(self._record, tradeoff=self.tradeoff)

    @classmethod
    def from_json(cls, plain: Json) -> Self:
        return cls(from_plain(plain, RerankingRecord))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reranking) and self.encoded() == other.encoded()

    def __hash__(self) -> int:
        return hash(self.creators)
