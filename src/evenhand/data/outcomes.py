"""Reading a decision or a label. Every value is accounted for: at most one may go unnamed."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from evenhand.data.account import Meanings
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.groups import commonest
from evenhand.data.source import Source
from evenhand.data.two_counts import advice_on_counts
from evenhand.data.values import NOT_GIVEN, YES_NO, is_sheet_error, name_of, number_of, outcome_key
from evenhand.errors import InputError, flags, listing, option, plural
from evenhand.stats.bounds import Floats

_MOST_LISTED, _MOST_CODES = 30, 12
_CHOICES = ("positive", "negative", "missing", "exclude")
_CHOICES_IN_A_HISTORY = ("negative", "positive", "exclude")


class UnnamedValuesError(InputError):
    """A decision or a label has values whose meaning was not stated."""

    def __init__(self, column: str, holds: str, advice: str) -> None:
        super().__init__(column, holds, advice)
        self.column, self.holds, self.advice = column, holds, advice

    def __str__(self) -> str:
        return f"{self.holds} {self.advice}"


def as_outcome(
    source: Source, columns: Columns, column: str, key: Factor, rows: Floats | None = None, *, in_history: bool = False
) -> Factor:
    """A decision or a label as 1, 0 or None. Nothing is read as a 0 that might be something else."""
    return read_outcome(source, columns, column, key, rows, in_history=in_history)[0]


def read_outcome(
    source: Source, columns: Columns, column: str, key: Factor, rows: Floats | None = None, *, in_history: bool = False
) -> tuple[Factor, Meanings]:
    """`as_outcome`, and the values that were found with each meaning."""
    stated = {answer_of(value): 0 for value in columns.negative.get(column, ())}
    stated |= {answer_of(value): 1 for value in columns.positive.get(column, ())}
    answers = [answer_of(level) for level in key.levels]
    found: Counter[str] = Counter()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for level, answer, total in zip(key.levels, answers, key.totals(rows).tolist(), strict=True):
        if total and (answer not in NOT_GIVEN or answer in stated):
            found[answer] += int(total)
            spellings[answer][name_of(level) or ""] += int(total)
    shown = {answer: commonest(written) for answer, written in spellings.items()}
    for text in shown.values():
        if is_sheet_error(text):
            raise source.sheet_error(column, text)

    sides = set(stated.values())
    bits = dict(stated) if stated else {"0": 0, "1": 1}
    if stated and not {"0", "1"} & set(stated) and {"0", "1"} <= set(found):
        bits |= {"0": 0, "1": 1}  # Yes and no keep their meaning beside other values that are named.
        sides = {0, 1}
    unnamed = [answer for answer, _ in found.most_common() if answer not in bits]
    if len(unnamed) == 1 and len(sides) == 1:
        bits[unnamed[0]] = 1 - sides.pop()
    elif unnamed:
        is_decision = column == columns.decision
        error = _unaccounted(
            source, column, found, shown, unnamed, is_decision=is_decision, stated=stated, in_history=in_history
        )
        if is_decision and _may_count_people(list(found)):
            advice = [error.advice, advice_on_counts(columns, column)]
            if len(found) == found.total() > 2:  # Codes would repeat.
                advice.reverse()
            raise UnnamedValuesError(column, error.holds, "\n".join(advice))
        raise error

    blanks = set(NOT_GIVEN) - set(stated)
    meanings = {
        "positive": tuple(shown[answer] for answer in found if bits[answer] == 1),
        "negative": tuple(shown[answer] for answer in found if bits[answer] == 0),
        "missing": tuple(name for name in map(name_of, key.levels) if name and answer_of(name) in blanks),
    }
    coded = key.recode([bits[answer] if answer in found else None for answer in answers], _missing_last)
    return coded, meanings


def pos_label_advice(classes: Sequence[Any]) -> str:
    """How to name the positive class of an array. Beside any other class, it is likely to be 1, true or yes."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in classes]
    likely = [value for value in plain if answer_of(value) == "1"] or plain
    return " or ".join(option("pos_label", value) for value in likely)


def answer_of(value: object) -> str:
    """A value's key. "yes" is true and 1 as well, since engines and spreadsheets turn one into another."""
    key = outcome_key(value)
    return str(YES_NO.get(key, key))


def _missing_last(bit: int | None) -> int:
    return 2 if bit is None else bit


def _unaccounted(
    source: Source,
    column: str,
    found: Counter[str],
    shown: dict[str, str],
    unnamed: Sequence[str],
    *,
    is_decision: bool,
    stated: dict[str, int],
    in_history: bool,
) -> UnnamedValuesError:
    """The refusal for values whose meaning is not known: each with its count, and the options to paste."""
    if len(found) > _MOST_LISTED:
        holds = f'Column "{column}" holds {len(found):,} different values.'
    else:
        counted = (f'"{shown[answer]}" ({plural(rows, "row")})' for answer, rows in found.most_common())
        holds = f'Column "{column}" holds {listing(counted, _MOST_LISTED)}.'
    if _are_amounts(list(found)) or len(found) > _MOST_LISTED:
        return UnnamedValuesError(column, holds, _other_role(column, is_decision))
    if not stated and len(found) <= 2:
        # 1, true or yes is the likely positive beside any other value.
        likely = ["1"] if "1" in found else list(found)
        choices = " or ".join(option("positive", {column: shown[answer]}) for answer in likely)
        return UnnamedValuesError(column, holds, f"Say which is positive: {choices}")

    if not stated and not {"0", "1"} <= set(found):  # Among other codes, a 1 or a 0 is just one more code.
        unnamed = [answer for answer, _ in found.most_common()]
    lines = ["At most one value may go unnamed, and it takes the side that was not named."]
    if len(set(stated.values())) == 2:
        lines = ["Both sides are named, so every value must be."]
    if 1 in stated.values() and not any(stated.get(answer) == 1 for answer in found):
        lines[0] += " No row has the value that was named as positive."
    lines.append("Paste one option for each of these:")
    settings = _CHOICES_IN_A_HISTORY if in_history else _CHOICES
    for answer in unnamed:
        place = _place_of(source, column, answer) if found[answer] == 1 or answer == answer_of(column) else ""
        choices = " or ".join(flags(setting, {column: shown[answer]}) for setting in settings)
        lines.append(f'  "{shown[answer]}"{place}: {choices}')
    example = {column: [shown[unnamed[-1]]]}
    if in_history:
        lines.append(
            "--negative is for a rejection and for any step on the way: an application is still positive if another "
            "of its rows is. --exclude leaves out every application that has the status, with all its rows, as for "
            f"people who withdrew. In Python the words are the same, as in negative={example!r}."
        )
    else:
        lines.append(
            "--missing means not known. --exclude leaves the rows out, as for withdrawn files, units or a repeated "
            f"header. In Python the words are the same, as in missing={example!r} or exclude={example!r}."
        )
    return UnnamedValuesError(column, holds, "\n".join(lines))


def _place_of(source: Source, column: str, answer: str) -> str:
    return source.locate(column, lambda cell: answer_of(cell) == answer)


def _are_amounts(answers: Sequence[str]) -> bool:
    """Whether values are numbers that are no codes: fractions, or more than a form would offer."""
    numbers = [number_of(answer.replace(",", ".").rstrip("%")) for answer in answers]
    if not all(map(math.isfinite, numbers)):
        return False
    return len(numbers) > _MOST_CODES or not all(number.is_integer() for number in numbers)


def _may_count_people(answers: Sequence[str]) -> bool:
    return all(answer.isdecimal() for answer in answers) and max(map(number_of, answers)) > 2


def _other_role(column: str, is_decision: bool) -> str:
    if is_decision:
        return (
            f"If these are scores, give them as such, with a threshold: {flags('score', column)} "
            f"{option('threshold', 0.5)}. If they are classes, give {flags('task', 'multiclass')}."
        )
    return f"For amounts give {option('task', 'regression')}, and for classes {flags('task', 'multiclass')}."
