"""EEO-1 categories from a table's own columns of sex, ethnicity and race, worked out on a tally's few cells."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from evenhand.data import eeo1_words as words
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.eeo1_words import HISPANIC, NOT_HISPANIC, RACES, SEXES, UNKNOWN, Answers
from evenhand.data.groups import check_groups
from evenhand.data.source import Source
from evenhand.data.tag_reading import like_tags_notes
from evenhand.data.tally import Tally
from evenhand.data.values import TOTAL_PHRASE, YES_NO, fold, text_of
from evenhand.errors import InputError, flags, listing, option, plural, quoted
from evenhand.parts import Group, Part

Role = Literal["sex", "ethnicity", "race"]

_READERS: dict[Role, Callable[[str], Answers | None]] = {
    "sex": words.sex_in,
    "ethnicity": words.ethnicity_in,
    "race": words.races_in,
}
_CHOICES: dict[Role, tuple[str, ...]] = {"sex": SEXES, "ethnicity": (HISPANIC, NOT_HISPANIC), "race": RACES}
_TICKS = YES_NO | {"x": 1, "✓": 1, "checked": 1, "unchecked": 0}
_NOTHING: Answers = frozenset()


class CategoryReading(Part, frozen=True, kw_only=True):
    """The people who gave one combination of answers, and the category that they were put in."""

    of: Literal["sex", "race"]
    written: Group
    """The value in each column. None is a blank, or a placeholder such as "Decline to state"."""
    category: str | None
    n: int
    by_race_alone: bool = False
    """Whether they have a race's category though they left the question of ethnicity unanswered."""


@dataclass(frozen=True)
class Scheme:
    """Where the answers are, and what the user says that some of them mean."""

    sex: str
    race: tuple[str, ...]
    """One column, or several: first and second race, or a flag for each."""
    ethnicity: str | None
    meanings: Mapping[Role, Mapping[str, Answers]]

    @classmethod
    def of(
        cls,
        columns: Columns,
        sex: str | None,
        race: Sequence[str],
        ethnicity: str | None,
        values: Mapping[str, Mapping[Any, str] | None],
    ) -> "Scheme":
        """Check what the user gave."""
        if sex is None:
            raise InputError("EEO-1 categories are made from the columns of sex and race. Give --sex and --race too.")
        if values.get("ethnicity") and ethnicity is None:
            raise InputError("--ethnicity-value is given, but no column of ethnicity. Name it with --ethnicity.")
        meanings = {
            role: {fold(value): _chosen(role, value, name) for value, name in (values.get(role) or {}).items()}
            for role in _READERS
        }
        return cls(
            columns.spelled(sex), tuple(map(columns.spelled, race)), ethnicity and columns.spelled(ethnicity), meanings
        )

    def counting(self, columns: Columns) -> Columns:
        """The options under which each answer is counted as it is written, since the categories join them."""
        answers = filter(None, (self.sex, self.ethnicity, *self.race))
        return replace(columns, same={**{name: {} for name in answers}, **columns.same})

    def applied(self, tally: Tally, headers: Sequence[str]) -> tuple[Tally, tuple[CategoryReading, ...]]:
        """The tally with categories in the column of sex and the first column of race, and how they came about."""
        roles: dict[str, Role] = {self.sex: "sex"}
        if self.ethnicity is not None:
            roles[self.ethnicity] = "ethnicity"
        roles |= dict.fromkeys(self.race, "race")
        answers = self._answers(tally, roles)
        self._refuse_unused_ethnicity(answers, headers)
        self._refuse_unused_races(headers)

        sexes, sex_readings = self._categories(tally, "sex", {self.sex: answers.pop(self.sex)})
        races, race_readings = self._categories(tally, "race", answers)
        tally = replace(tally, cells=tally.cells.with_key(self.sex, sexes).with_key(self.race[0], races))
        if not tally.clustered:
            tally = tally.without_ids()
        # The different ids of values that were merged cannot be added up.
        tally = replace(tally, account=replace(tally.account, census=None))
        return tally, (*sex_readings, *race_readings)

    def notes_that_hold(self, notes: Sequence[str], tally: Tally, source: Source) -> list[str]:
        """The notes on a tally, less those that take each answer for a group of its own."""
        moot = set()
        for column in filter(None, (self.sex, self.ethnicity, *self.race)):
            key = tally.cells.keys[column]
            moot |= {*check_groups(source, column, key, tally.cells.sums["n"]), *like_tags_notes(column, key.levels)}
        return [note for note in notes if note not in moot]

    def _answers(self, tally: Tally, roles: Mapping[str, Role]) -> dict[str, dict[str | None, Answers]]:
        """What each value of each column says. All that are unclear are refused together."""
        answers: dict[str, dict[str | None, Answers]] = {}
        problems = []
        for column, role in roles.items():
            key = tally.cells.keys[column]
            people = dict(zip(key.levels, key.totals(tally.cells.sums["n"]).tolist(), strict=True))
            read = {value: self._answer(role, column, value) for value in people}
            unclear = {value: people[value] for value, answer in read.items() if answer is None}
            if unclear:
                problems.append(_unclear(role, column, unclear, may_be_flags=len(self.race) > 1))
            answers[column] = {value: answer or _NOTHING for value, answer in read.items()}
        if problems:
            raise InputError("\n".join(problems))
        return answers

    def _answer(self, role: Role, column: str, value: str | None) -> Answers | None:
        if value is None:
            return _NOTHING
        meanings = self.meanings[role]
        if fold(value) in meanings:
            return meanings[fold(value)]
        asked = meanings.get(fold(column), words.asked_by(column))
        if role == "sex" or asked is None or not is_tick(value):
            return _READERS[role](value)
        ticked = _TICKS[fold(value)]
        if asked == {HISPANIC}:
            return asked if ticked else frozenset([NOT_HISPANIC])
        if role == "ethnicity" or asked == {NOT_HISPANIC}:
            return None
        return asked if ticked else _NOTHING

    def _refuse_unused_ethnicity(self, answers: Mapping[str, Mapping[Any, Answers]], headers: Sequence[str]) -> None:
        """Without its column of ethnicity, a table would show Hispanic or Latino people under their races."""
        if any(HISPANIC in answer for column in answers.values() for answer in column.values()):
            return
        if self.ethnicity is not None:
            if any(answers[self.ethnicity].values()):
                return
            raise InputError(
                f'Column "{self.ethnicity}" has no answer in any row, so nobody could be counted as Hispanic or '
                "Latino. Check that --ethnicity names the right column."
            )
        used = set(map(fold, answers))
        for header in headers:
            if fold(header) not in used and any(word in fold(header) for word in ("ethnic", "hispanic", "latin")):
                raise InputError(
                    f'Nobody is Hispanic or Latino in {quoted(self.race)}, and the data has a column "{header}". '
                    f"Give it too: {flags('ethnicity', header)}"
                )

    def _refuse_unused_races(self, headers: Sequence[str]) -> None:
        """Where each race has a yes-or-no column, one that is not given would show that race as having nobody."""

        def races_asked_by(column: str) -> Answers:
            asked = self.meanings["race"].get(fold(column), words.asked_by(column))
            return (asked or _NOTHING) - {HISPANIC, NOT_HISPANIC}

        given = _NOTHING.union(*map(races_asked_by, self.race))
        unused = [header for header in headers if races_asked_by(header) - given]
        if given and unused:
            raise InputError(
                f"Race is read from a column for each race, and the data also has {quoted(unused)}, whose people "
                "would be counted as unknown or under another race. Add "
                + " ".join(flags("race", header) for header in unused)
            )

    def _categories(
        self, tally: Tally, of: Literal["sex", "race"], answers: Mapping[str, Mapping[str | None, Answers]]
    ) -> tuple[Factor, list[CategoryReading]]:
        """Each cell's category, from the columns in `answers`."""
        written = Factor.of(list(zip(*(tally.cells.keys[column].tolist() for column in answers), strict=True)))
        order = [*_CHOICES[of], None]
        readings = []
        for values, people in zip(written.levels, written.totals(tally.cells.sums["n"]).tolist(), strict=True):
            by_column = dict(zip(answers, values, strict=True))
            said = _NOTHING.union(*(answers[column][value] for column, value in by_column.items()))
            category = words.category_of(said)
            unanswered = self.ethnicity in answers and not said & {HISPANIC, NOT_HISPANIC}
            readings.append(
                CategoryReading(
                    of=of,
                    written=by_column,
                    category=category,
                    n=int(people),
                    by_race_alone=unanswered and category is not None,
                )
            )
        categories = written.recode([reading.category for reading in readings], order.index)
        readings.sort(key=lambda reading: (order.index(reading.category), -reading.n, str(reading.written)))
        return categories, readings


def notes_on_written_categories(column: str, values: Sequence[str | None]) -> list[str]:
    """For a column of race whose values are taken as they are written: how they differ from the EEO-1 categories."""
    named = {value: words.category_of(words.races_in(value) or _NOTHING) for value in values if value}
    absent = [category for category in RACES if category not in named.values()]
    strange = [value for value, category in named.items() if category is None]
    repeated = [category for category, times in Counter(named.values()).items() if category and times > 1]
    notes = []
    if absent:
        notes.append(f"No value looks like these EEO-1 categories: {quoted(absent)}.")
    if strange:
        notes.append(
            f"These values are not clearly one EEO-1 category: {quoted(strange)}. If one means unknown, say so, as in "
            f"{option('missing', {column: [strange[0]]})}."
        )
    if repeated:
        notes.append(
            f"Several values stand for {quoted(repeated)}, and have a row each. {option('eeo1', True)} joins them."
        )
    return notes


def is_tick(value: str) -> bool:
    """Whether a value only says yes or no, so that its column's name has to say to what."""
    return fold(value) in _TICKS


def _chosen(role: Role, value: Any, name: str) -> Answers:
    """The category that the user gives a value, in any of its usual spellings."""
    if fold(name) == fold(UNKNOWN):
        return _NOTHING
    found = _READERS[role](text_of(name) or "")
    if found is None:
        raise InputError(
            f'--{role}-value puts "{value}" in "{name}", which is no category. '
            f"The choices are {quoted([*_CHOICES[role], UNKNOWN])}."
        )
    return found


def _unclear(role: Role, column: str, people: Mapping[str, float], *, may_be_flags: bool) -> str:
    commonest_first = [value for value, _ in Counter(people).most_common()]
    values = listing(f'"{value}" ({plural(people[value], "person", "people")})' for value in commonest_first)
    if totals := [value for value in commonest_first if TOTAL_PHRASE.search(fold(value))]:
        return (
            f'Column "{column}" has {quoted(totals)}, which looks like a subtotal but is not the sum of the others. '
            "Remove such rows from the file, and give anyone who is only in them a row with a blank category."
        )
    is_flag = role == "race" and may_be_flags and all(map(is_tick, people))
    if is_flag:
        problem = f'Column "{column}" holds yes or no, but its name does not say for which race.'
    else:
        problem = f'Column "{column}" has values that are not clearly an EEO-1 category: {values}.'
    example = flags(f"{role}_value", {column if is_flag else commonest_first[0]: "CATEGORY"})
    return (
        f"{problem} Say what each stands for, as in {example} (in Python, {role}_values=), where CATEGORY is one of "
        f"{quoted([*_CHOICES[role], UNKNOWN])}."
    )
