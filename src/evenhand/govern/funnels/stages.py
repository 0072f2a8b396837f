"""The stages of a funnel, and which stage each value of the status column stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evenhand.data.cells import Factor, distinct
from evenhand.data.values import fold, several, text_of
from evenhand.errors import InputError, closest, flags, plural
from evenhand.stats.bounds import Floats

Statuses = Sequence[Any] | Mapping[Any, Any]
"""Names, or for each stage's name one status or several."""

MOST_STAGES = 30
_MOST_LISTED = 30
_BLANK = (
    "A stage or a status is blank. Write a stage's status as STAGE=STATUS. A blank disposition is named with its "
    "column, as in --undecided COLUMN=, or with the first stage."
)


class Place(NamedTuple):
    """How far an application got."""

    stage: int
    undecided: bool
    """Whether it stopped there with no decision against it, as when the person withdrew or is still waiting."""


@dataclass(frozen=True)
class Stages:
    """The stages in order, and the place that each status stands for."""

    names: tuple[str, ...]
    places: Mapping[str, Place]
    """By the folded status."""
    statuses: tuple[str, ...]
    """Those that were named, besides the stages' own names."""
    disposition: str | None
    """A second column of statuses, in which only some values need a meaning."""
    blank: Place | None = None
    """What a blank disposition stands for, if that was said."""

    @classmethod
    def of(cls, stages: Statuses, undecided: Statuses | None, status: str, disposition: str | None) -> "Stages":
        """Check the stages as users write them. A stage's name is a status too.

        In place of a stage, `undecided` may name the column of its statuses, which is then the disposition.
        """
        given = _by_stage(stages) if isinstance(stages, Mapping) else [(name, []) for name in _texts(stages)]
        names = tuple(name for name, _ in given)
        if not 2 <= len(names) <= MOST_STAGES:
            raise InputError(
                f"A funnel has 2 to {MOST_STAGES} stages, named from first to last, as in --stage Applied --stage "
                'Interviewed --stage Hired (in Python, stages=["Applied", "Interviewed", "Hired"]).'
            )
        places: dict[str, Place] = {}
        for stage, (name, statuses) in enumerate(given):
            if not fold(name):
                raise InputError(_BLANK)
            _assign(places, [name, *statuses], Place(stage, False))
        positions = {fold(name): stage for stage, name in enumerate(names)}
        waiting = _by_stage(undecided) if isinstance(undecided, Mapping) else [(names[0], _texts(undecided))]
        for name, statuses in waiting:
            if fold(name) not in (*positions, fold(status)):
                disposition = disposition or name
                if fold(name) != fold(disposition):
                    raise InputError(
                        f'undecided names "{name}", which is not a stage, nor the disposition "{disposition}". '
                        f"{closest(name, names)}"
                    )
            stage = positions.get(fold(name), 0)
            if stage == len(names) - 1:
                raise InputError(f'Nothing is decided after "{name}", the last stage. Name the status in a --stage.')
            _assign(places, statuses, Place(stage, True))
        if disposition is not None and fold(disposition) == fold(status):
            raise InputError(f'"{status}" is both the status and the disposition. Leave disposition out.')
        blank = places.pop("", None)
        if blank is not None and (disposition is None or blank.stage > 0):
            raise InputError(_BLANK)
        named = [one for _, statuses in [*given, *waiting] for one in statuses if fold(one) not in (*positions, "")]
        return cls(names, places, tuple(named), disposition, blank)

    def is_undecided(self, status: Any) -> bool:
        """Whether a status was named as undecided."""
        return fold(status) in self.places and self.places[fold(status)].undecided

    def told_by(self, disposition: Any) -> Place | None:
        """The place that a disposition was given, if any."""
        return self.places.get(fold(disposition)) if fold(disposition) else self.blank

    def ended(self, places: Factor, dispositions: Factor) -> Factor:
        """Each cell's `Place` once its disposition is read, which can move it on or leave it undecided."""
        pair, examples = distinct([places, dispositions], len(places.codes))
        ends = []
        for cell in examples:
            reached = places.levels[places.codes[cell]]
            told = self.told_by(dispositions.levels[dispositions.codes[cell]]) or Place(0, False)
            stage = max(reached.stage, told.stage)
            undecided = told.undecided or (reached.undecided and stage == reached.stage)
            ends.append(Place(stage, undecided and stage < len(self.names) - 1))
        return Factor(pair, ends).recode(ends)

    def placed(self, column: str, statuses: Factor, rows: Floats) -> Factor:
        """Each cell's `Place`. Every status must have been given one."""
        found = dict(zip(statuses.levels, statuses.totals(rows).tolist(), strict=True))
        strangers = {status: n for status, n in found.items() if fold(status) not in self.places}
        if strangers:
            raise self._unplaced(column, strangers)
        return statuses.recode([self.places[fold(status)] for status in statuses.levels])

    def _unplaced(self, column: str, strangers: Mapping[str, float]) -> InputError:
        commonest = sorted(strangers, key=lambda status: -strangers[status])
        example, stage = commonest[0], self.names[0]
        lines = [f'Column "{column}" holds statuses that belong to no stage:']
        lines += [f'  "{status}" ({plural(strangers[status], "row")})' for status in commonest[:_MOST_LISTED]]
        if len(commonest) > _MOST_LISTED:
            lines.append(f"  and {len(commonest) - _MOST_LISTED:,} more")
        lines += [
            f'Give each the furthest stage that those people reached. If that is "{stage}" for "{example}":',
            f"  {flags('stage', {stage: example})} if they were turned down there, or are simply at that stage",
            f"  {flags('undecided', {stage: example})} if they withdrew there, or are still waiting",
            f"  {flags('exclude', {column: example})} if they are not applicants, such as duplicates and tests",
            "In a history, with a row for each stage reached, give the first stage to a status that does not tell its "
            f"own, as in {flags('stage', {stage: 'Rejected'})} --undecided Withdrawn. The other rows tell the rest.",
            f"In Python, stages and undecided map a stage to its statuses, as in { {stage: [example]} }.",
        ]
        return InputError("\n".join(lines))


def _by_stage(given: Mapping[Any, Any]) -> list[tuple[str, list[str]]]:
    return [(text_of(name) or "", _texts(statuses)) for name, statuses in given.items()]


def _texts(given: Any) -> list[str]:
    if given is None:
        return []
    return [text_of(value) or "" for value in several(given)]


def _assign(places: dict[str, Place], statuses: Sequence[str], place: Place) -> None:
    for status in statuses:
        if places.setdefault(fold(status), place) != place:
            raise InputError(f'The status "{status}" is given two meanings. Name it under one stage, once.')
