"""Columns of feedback: whether an item was relevant, or how much, and whether it was completed."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import narwhals as nw

from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.outcomes import read_outcome
from evenhand.data.source import Source
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, name_of, number_of, outcome_key, text_of
from evenhand.errors import InputError, option, quoted
from evenhand.ranking.engine import spellings_of
from evenhand.ranking.tables import Tables

_LIKE_A_NUMBER = re.compile(r"[-+]?[.,]?\d")
_LIKE_A_TIME = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/]\d|\d\d?:\d\d")
_ZERO_DECIMALS = r"\.0+$"
_MOST_ANSWERS = 12
"""A column with more different values holds amounts, not answers."""


@dataclass(frozen=True)
class Feedback:
    """A checked column of the log, or of the table of relevant pairs."""

    column: str
    meaning: str
    """A sentence on how it is read."""
    words: Mapping[str, int]
    """The 1 or 0 that each spelling stands for, in lower case. It is empty if the column holds numbers."""
    has_no: bool
    """Whether any row says no, or has a gain of 0. If none does, a blank is how the column says it."""

    @classmethod
    def of_relevance(cls, source: Source, column: str, tables: Tables) -> "Feedback":
        """Check a column of yes and no, or of gains."""
        stated = _stated(tables, column)
        if source.dtype(column) == "other" or _names_values(stated):
            counted = _counted(source, column)
            _refuse_times(column, counted, stated)
            if _names_values(stated) or any(map(_is_word, counted.keys["value"].levels)):
                return cls._of_answers(source, column, counted, stated, "relevant")
            gains = [number_of(value) for value in counted.keys["value"].levels]
            if any(map(math.isinf, gains)):  # The source reads decimal commas, and says where a faulty number is.
                gains = list(source.span(column))
        else:
            gains = list(source.span(column))
        if any(gain < 0 for gain in gains):
            raise InputError(
                f'"{column}" has negative values, and gains must be zero or more. If they are codes, name '
                f"those that mean relevant, as in {option('positive', {column: 1})}."
            )
        return cls(column, f'"{column}" is the gain of an item, and above 0 is relevant.', {}, 0 in gains)

    @classmethod
    def of_completion(cls, source: Source, column: str, tables: Tables) -> "Feedback":
        """Check a column of yes and no."""
        counted = _counted(source, column)
        stated = _stated(tables, column)
        _refuse_times(column, counted, stated)
        return cls._of_answers(source, column, counted, stated, "completed")

    @classmethod
    def _of_answers(cls, source: Source, column: str, counted: Cells, stated: Columns, yes_means: str) -> "Feedback":
        key = counted.keys["value"]
        if len(key.levels) > _MOST_ANSWERS and _neither_yes_nor_no(key.levels) and not _names_values(stated):
            raise _refusal(column, key.levels)
        bits, meanings = read_outcome(source, stated, column, key, counted.sums["rows"])
        words: dict[str, int] = {}
        if _names_values(stated) or any(map(_is_word, key.levels)):
            for value, bit in zip(key.tolist(), bits.tolist(), strict=True):
                if bit is not None:
                    words |= {re.sub(_ZERO_DECIMALS, "", text.strip().lower()): bit for text in spellings_of(value)}
        yes = quoted(stated.positive.get(column) or meanings["positive"]) if _names_values(stated) else "yes, true or 1"
        return cls(column, f'In "{column}", {yes} means {yes_means}.', words, bool(meanings["negative"]))

    def as_bits(self, name: str) -> nw.Expr:
        """Turn the words into 1, 0 or null, in a frame that calls the column `name`."""
        word = nw.col(name).cast(nw.String).str.strip_chars().str.to_lowercase()
        if any(map(_LIKE_A_NUMBER.match, self.words)):
            word = word.str.replace_all(_ZERO_DECIMALS, "")
        yes = [spelling for spelling, bit in self.words.items() if bit]
        is_yes = word.is_in(yes or [""])  # Not every engine takes an empty list.
        return nw.when(word.is_in(list(self.words))).then(is_yes.cast(nw.Float64)).alias(name)


def holds_yes_and_no(source: Source, column: str) -> bool:
    """Whether a column has both answers, and nothing else but blanks."""
    values = _counted(source, column).keys["value"].levels
    return not _neither_yes_nor_no(values) and {0, 1} <= {YES_NO.get(outcome_key(value)) for value in values}


def _stated(tables: Tables, column: str) -> Columns:
    """What `positive` and `negative` say of a column's values. A blank is no value."""
    positive, negative = (tuple(filter(None, side.get(column, ()))) for side in (tables.positive, tables.negative))
    return Columns(positive={column: positive} if positive else {}, negative={column: negative} if negative else {})


def _names_values(stated: Columns) -> bool:
    return bool(stated.positive or stated.negative)


def _counted(source: Source, column: str) -> Cells:
    return source.aggregate({"value": column}, {})


def _refuse_times(column: str, counted: Cells, stated: Columns) -> None:
    """Refuse a column that says when something happened, and not whether."""
    first = next((text for text in map(text_of, counted.keys["value"].levels) if text), "")
    if _LIKE_A_TIME.match(first) and not _names_values(stated):
        raise InputError(
            f'"{column}" must hold yes and no, but holds times, such as "{first}". If a time means yes, make a column '
            f'that says so, as with "{column}" IS NOT NULL in SQL or log["{column}"].notna() in pandas.'
        )


def _is_word(value: object) -> bool:
    if fold(value) in YES_NO:
        return not fold(value).isdigit()
    return outcome_key(value) not in NOT_GIVEN and not _LIKE_A_NUMBER.match(fold(value))


def _neither_yes_nor_no(values: Sequence[object]) -> list[object]:
    return [value for value in values if outcome_key(value) not in (*YES_NO, *NOT_GIVEN)]


def _refusal(column: str, values: Sequence[object]) -> InputError:
    """For a column of many values, where the advice for a decision would name options that a log does not have."""
    strange = [name_of(value) for value in sorted(_neither_yes_nor_no(values), key=_is_word, reverse=True)]
    return InputError(
        f'"{column}" must hold yes and no, or gains if it is of relevance, but has {quoted(map(str, strange))}. '
        f"Write it that way, or use {option('missing', {column: strange[0]})} for a value that means not known."
    )
