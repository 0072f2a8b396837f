"""What a cell's value means: its text, its spelling, whether it is a yes, a number or nothing."""

import datetime
import decimal
import functools
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from evenhand.errors import flags, option

YES_NO = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
NOT_GIVEN = ("", "na", "n/a", "nan", "null", "none")
"""Read as missing in numbers, decisions and labels. Never in groups, where "None" may be an answer."""

AMOUNT = r"[$€£]? ?\d[\d.,' ]*[%€]?"
"""A number without its sign, as people dress it: with a currency, separators or a percent sign."""

EPOCH_TICKS = {"epoch": 86_400, "epoch_ms": 86_400_000, "excel": 1}
"""The date formats that count time from some day, and how far each counts in a day."""
TIME_OF_DAY = r"[ T,]+[0-9]{1,2}:[0-9]{2}.*$"

TOTAL = re.compile(r"((grand|sub|overall)[ -]?)?(totals?|sum|summe|gesamt|average|mean)\b[^a-z]*$")
TOTAL_PHRASE = re.compile(r"\b(sub)?totals?\b|^(all|overall)$")
"""The folded label of a totals row, and words that may be one, as in "Sales total"."""

_SHEET_ERROR = re.compile(r"#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|ERROR!)$", re.I)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_POINTED_WHOLE = re.compile(r"(-?\d+)\.0+")
_LEADING_NUMBER = re.compile(r"(under )?(-?\d+(?:\.\d+)?)")


def text_of(value: Any) -> str | None:
    """One text for a value in whichever engine it came from; None if it is missing or blank."""
    if isinstance(value, str):
        return " ".join(unicodedata.normalize("NFC", value).replace("\0", " ").split()) or None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return format(value, "f").rstrip("0").rstrip(".") if value != int(value) else str(int(value))
    if isinstance(value, float | np.floating | decimal.Decimal):
        if math.isnan(value):
            return None
        return str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, np.datetime64):
        return text_of(value.astype("datetime64[us]").item())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return text_of(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))


def name_of(value: Any) -> str | None:
    """A value as the name of a group. "1.0" is "1", as a spreadsheet or a column with gaps writes it."""
    text = text_of(value)
    if text is not None and text.endswith("0") and (whole := _POINTED_WHOLE.fullmatch(text)):
        return whole[1]
    return text


def fold(value: Any) -> str:
    """The form in which two spellings of a column's name, a value or a group are equal."""
    return fold_name(name_of(value) or "")


def fold_name(name: str) -> str:
    """`fold`, for what `name_of` gave."""
    return name.casefold() if name.isascii() else name.translate(_FULL_WIDTH).casefold()


def at_precision(edge: float, dtype: str) -> float:
    """A threshold in a column's own precision: a float32 0.7 is under the float64 0.7, yet meets it."""
    return float(np.float32(edge)) if dtype == "float32" else edge


def outcome_key(value: Any) -> str:
    """Like `fold`, and "1,0" is "1" too, since a decision or a label holds no thousands."""
    return re.sub(r"^(-?\d+),0+$", r"\1", fold(value))


@functools.lru_cache(maxsize=4096)
def natural_order(text: str | None) -> tuple[int, float, bool, str]:
    """A sort key: numbers and ranges by size, then words, then the missing value."""
    if text is None:
        return (2, 0, False, "")
    number = _LEADING_NUMBER.match(text)
    return (0, float(number[2]), not number[1], text) if number else (1, 0, False, text.casefold())


def is_sheet_error(text: str | None) -> bool:
    """Whether this is what a spreadsheet leaves in a cell whose formula failed."""
    return text is not None and text.startswith("#") and bool(_SHEET_ERROR.match(text))


def number_of(value: Any) -> float:
    """A value as a number: NaN if it is missing, and infinite if it is no number."""
    text = fold(value)
    if text in NOT_GIVEN:
        return math.nan
    try:
        return float(YES_NO.get(text, text) if isinstance(value, bool | np.bool_) else text)
    except ValueError:
        return math.inf


def is_dressed_negative(text: str) -> bool:
    """Whether it is a negative number with a typeset minus, in an accountant's brackets, or with the minus last."""
    return re.fullmatch(rf"[\u2212\u2013]{AMOUNT}|\({AMOUNT}\)|{AMOUNT}-", text) is not None


def why_not_a_number(column: str, text: str, *, can_exclude: bool = True) -> str:
    """The likely cause and the fix for a cell that should hold a number."""
    if is_sheet_error(text):
        return f"That is a spreadsheet error: mend the formula, or use {option('missing', {column: [text]})}."
    if is_dressed_negative(text):
        return "If that is a negative number, save the column with a plain minus sign in front, as in -2."
    if text != (narrow := text.translate(_FULL_WIDTH)) and math.isfinite(number_of(narrow)):
        return f"Those are full-width characters. Type the number with plain ones, as in {narrow}."
    if re.fullmatch("[$€£¥₹]? ?[-–—] ?[$€£¥₹]?", text):
        return (
            "In a spreadsheet's accounting format that is zero: save the column as plain numbers, with the format "
            f"General. If it means that the number is not known, use {option('missing', {column: [text]})}. "
            "If the row holds units, delete it."
        )
    if "%" in text:
        return "Percent signs leave the scale open here: 35% may be 35 or 0.35. Save the whole column as plain numbers."
    if re.search("[$€£¥₹]", text) and re.search(r"\d", text):
        return (
            "Save the column as plain numbers, with no currency sign or thousands separator, as in 195000. In a "
            "spreadsheet, give it the format General first."
        )
    if re.match(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d", text):
        example = option("bins", {column: ["1986-01-01"]})
        return f"That is a date. For groups by date, give dates as the edges of the bins, as in {example}."
    if re.fullmatch(r"[-+]?\d*,\d+", text):
        return (
            f"If that is a decimal comma, use {option('decimal', ',')}. "
            "If it separates thousands, as it must in a count of people, save the column without it."
        )
    if re.fullmatch(r"[-+]?[\d.,\s']+", text):
        return "Save the column with one kind of decimal mark and no thousands separator."
    fix = f"leave it out with {flags('exclude', {column: [text]})}" if can_exclude else "delete it"
    return (
        f"If it means that the number is not known, use {option('missing', {column: [text]})}. If the row holds "
        f"units, totals or notes, {fix}."
    )


def several(value: Any) -> Iterable[Any]:
    """The values of an option that takes one or several."""
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
