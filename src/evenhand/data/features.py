"""Whether a feature holds quantities or categories. A stray word never turns the one into the other."""

import math
import re
from collections.abc import Sequence

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.groups import as_groups
from evenhand.data.memory import MemorySource
from evenhand.data.placeholders import is_placeholder
from evenhand.data.quantities import quantities_in
from evenhand.data.signs import notation_in, notation_without_sign, signed_number
from evenhand.data.source import Source
from evenhand.data.values import AMOUNT, fold, is_dressed_negative, number_of, text_of, why_not_a_number
from evenhand.errors import InputError, flags, quoted
from evenhand.stats.bounds import Floats

Feature = Floats | Factor
"""Numbers, with NaN where missing, or categories, with None where missing."""

_CODE = r"^\s*0\d"
"""A leading zero makes a column of digits a code, not a quantity."""
_DRESSED_NUMBER = re.compile(rf"[-+]?{AMOUNT}")
_MANY_NUMBERS, _FEW_WORDS = 20, 5


def reads_text_as_numbers(source: Source) -> bool:
    """Whether it is a file's engine, which can send any column as numbers, with infinity for a word."""
    return not isinstance(source, MemorySource) and hasattr(getattr(source, "below", source), "sql")


def plainly_numeric(source: Source, names: Sequence[str]) -> list[str]:
    """The columns that the engine can send as numbers: by their type, or as text in which every cell is one."""
    typed = [name for name in names if source.dtype(name) != "other"]
    made_from_flags = set(map(fold, getattr(source, "made", ())))
    unsure = [name for name in names if name not in typed and fold(name) not in made_from_flags]
    if not unsure or not reads_text_as_numbers(source):
        return typed
    import narwhals as nw

    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)
    tests = {
        f"t{i}": (nw.col(f"n{i}").abs() > 1.7e308) | nw.col(f"r{i}").cast(nw.String).str.contains(_CODE)
        for i in range(len(unsure))
    }
    any_row = {name: test.cast(nw.Int8).max() for name, test in tests.items()}
    found = source.run(lambda: collect(source.select(unsure, unsure).select(**any_row))).fetch([], list(tests))[1]
    return typed + [name for name, worded in zip(unsure, found.values(), strict=True) if worded[0] == 0]


def feature_of(source: Source, name: str, key: Factor, notes: list[str]) -> Feature:
    """A column that came as text: numbers if all its cells are numbers or placeholders, and otherwise categories."""
    key = key.recode(key.levels)  # Equal values may have come as separate levels.
    used = key.totals() > 0
    texts = [text_of(level) if in_use else None for level, in_use in zip(key.levels, used, strict=True)]
    numbers = np.array([number_of(text) for text in texts], dtype=float)
    words = [text for text, number in zip(texts, numbers, strict=True) if text and math.isinf(number)]
    amounts = int(np.isfinite(numbers).sum())
    if any(text and re.match(_CODE, text) for text in texts):
        return category_of(name, key)
    strays = [word for word in words[: 10 * _FEW_WORDS] if not is_placeholder(word)]
    if amounts and not strays and len(words) <= 10 * _FEW_WORDS:
        if words:
            notes.append(f'In "{name}", {quoted(sorted(words))} among the numbers was read as missing.')
        return np.where(np.isinf(numbers), np.nan, numbers)[key.codes]
    dressed = [word for word in words if _DRESSED_NUMBER.fullmatch(word) or is_dressed_negative(word)]
    is_mostly_numbers = amounts + len(dressed) > _MANY_NUMBERS and len(words) - len(dressed) <= _FEW_WORDS
    has_only_negatives = amounts > 0 and all(map(is_dressed_negative, strays))
    if strays and (is_mostly_numbers or has_only_negatives):
        raise _stray_word(source, name, strays[0])
    return category_of(name, key)


def signed_feature_of(source: Source, name: str, key: Factor, notes: list[str]) -> Feature:
    """`feature_of`, unless a model has its own unit for the column. Money and percentages are then numbers too."""
    key = key.recode([text_of(level) for level in key.levels])
    texts = [text for text, size in zip(key.levels, key.totals(), strict=True) if text and size]
    signed = sum(math.isfinite(signed_number(text, source.signs.decimal)) for text in texts)
    words = sum(math.isinf(number_of(text)) for text in texts) - signed
    known_mark = source.signs.known_marks.get(name)
    notation = notation_in(name, texts, source.signs.decimal or known_mark) if known_mark and signed else None
    if known_mark and words and not signed:
        notation = notation_without_sign(texts, source.signs.decimal or known_mark)
    if notation is None and signed > words:
        notation = notation_in(name, texts, source.signs.decimal)
    if notation is None:
        return feature_of(source, name, key, notes)
    plain = [number if math.isfinite(number := notation.number(text)) else text for text in key.levels]
    feature = feature_of(source, name, key.recode(plain), notes)
    if isinstance(feature, Factor):  # A few amounts beside words or ranges keep their own names.
        return category_of(name, key)
    source.signs.in_features[name] = notation
    notes.append(notation.note(name))
    return feature


def factor_of(source: Source, name: str, key: Factor, notes: list[str], decimal: str | None) -> Feature:
    """`signed_feature_of`, for a legitimate factor. Ranges are then numbers too, and no stray word is let pass."""
    key = key.recode([text_of(level) for level in key.levels])
    texts = [text for text, size in zip(key.levels, key.totals(), strict=True) if text and size]
    if any(re.match(_CODE, text) for text in texts):
        return category_of(name, key)
    found = quantities_in(name, texts, decimal)
    numbers = found.numbers if found else {text: n for text in texts if math.isfinite(n := number_of(text))}
    words = [text for text in texts if text not in numbers and math.isinf(number_of(text))]
    # Beside "1-2" and "3+", "None" is as likely to be zero as to be unknown.
    strays = [text for text in texts if found and text.casefold() == "none"]
    strays += [word for word in words if not is_placeholder(word)]
    if len(strays) >= len(numbers) or (len(strays) > _FEW_WORDS and not found):
        return feature_of(source, name, key, notes)
    if strays:
        raise _stray_word(source, name, strays[0])
    if found is None:
        return feature_of(source, name, key, notes)
    notes.append(found.note)
    if words:
        notes.append(f'In "{name}", {quoted(sorted(words))} among the numbers was read as missing.')
    return np.array([numbers.get(text, np.nan) for text in key.levels])[key.codes]


def _stray_word(source: Source, name: str, word: str) -> InputError:
    place = source.locate(name, lambda cell: text_of(cell) == word)
    message = f'Column "{name}" holds numbers, but also "{word}"{place}. {why_not_a_number(name, word)}'
    if not _DRESSED_NUMBER.fullmatch(word):
        message += f" To take each of its values as a category, give {flags('categorical', name)}."
    return InputError(message)


def category_of(name: str, key: Factor) -> Factor:
    """A column as categories. A model saw "Unknown" as a value of its own, so here it stays one."""
    return as_groups(name, key, placeholders=False)[0]
