"""Any result's typed content as flat tables: one for each list of parts, with all of its rows."""

import importlib
import json
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import UNSET

from evenhand.metrics.catalogue import title_of
from evenhand.parts import Encodable, Estimate, Part
from evenhand.report.phrasing import capital
from evenhand.result import Result
from evenhand.workbook import AS_GIVEN, PERCENT, Sheet

Keys = tuple[str, ...]
"""The names of the fields that lead to a value."""
Row = dict[str, object]
"""Cells by their headings."""
Positions = Mapping[str, Sequence[str]]
"""For fields that hold a fixed list of figures, what each stands for. Other such lists are numbered."""

SETTINGS = "Input and settings"

_SHOWN_ELSEWHERE = ("format", "version", "input", "settings", "notes", "policy", "words", "withhold_under")
_CONTAINERS = ("metrics", "counts", "reading")
"""Fields whose own name adds nothing to the names of what they hold."""
_NAMING = (
    *("id", "name", "rule", "role", "by", "control", "stratum", "group", "reference", "metric", "batches"),
    *("threshold", "top", "from", "below", "to"),
)
"""Fields that say which part this is, and so are repeated in the rows of the lists that it holds."""
_LINK = "Row in "
"""It heads the column that points to a part's parent, which is shown only if the parents' names do not differ."""
_SHARES = ("rate", "labelled_share", "weighted_rate", "regression_rate", "outcome_rate", "base_rate", "share")
_WORDS = {
    "n": "number",
    "cut_offs": "cut-offs",
    "n_reference": "number in the reference",
    "tp": "true positives",
    "fp": "false positives",
    "fn": "false negatives",
    "tn": "true negatives",
    "p_value": "p-value",
    "fisher_p_value": "Fisher p-value",
}


@dataclass
class _Table:
    """Rows that may differ in their columns."""

    rows: list[dict[str, object]] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)
    namings: set[tuple[object, ...]] = field(default_factory=set)
    """What its rows pass on to the lists that they hold."""

    @property
    def has_distinct_names(self) -> bool:
        return len(self.namings) == len(self.rows)

    def sheet(self, title: str, needless: Container[str]) -> Sheet:
        """Its columns are those in which some row has a value. Each follows the one that it follows in a row."""
        header: list[str] = []
        for headings in dict.fromkeys(tuple(row) for row in self.rows):
            position = 0
            for heading in headings:
                if heading not in header:
                    header.insert(position, heading)
                position = header.index(heading) + 1
        header = [heading for heading in header if any(row.get(heading) not in (None, "") for row in self.rows)]
        header = [heading for heading in header if heading not in needless]
        rows = [[row.get(heading) for heading in header] for row in self.rows]
        labels = header.index("Group") + 1 if "Group" in header[:2] else 1
        return Sheet(title, header, rows, formats=self.formats, labels=labels)


class _Flattener:
    """Gathers the tables of one result."""

    def __init__(self, result: Result, positions: Positions) -> None:
        self._positions = positions
        definitions = getattr(result, "definitions", {})
        self._shares = {*_SHARES, *(name for name, definition in definitions.items() if definition.share)}
        self.tables: dict[Keys, _Table] = {}
        self.results: list[Result] = []
        """The whole results that it holds."""

    def add(self, place: Keys, fields: Mapping[str, Any], naming: Mapping[str, object]) -> None:
        """Add a row to the table at `place`, and rows to other tables for the lists among its fields."""
        table = self.tables.setdefault(place, _Table())
        own_naming = {_heading((name,)): _plain(fields[name]) for name in _NAMING if _is_naming(fields.get(name))}
        own_headings = {_heading((name,)) for name in fields}
        # A part and its parent may both have a group, say. The parent's then says whose it is.
        row = {f"{name} (parent)" if name in own_headings else name: value for name, value in naming.items()}
        for_children = row | own_naming
        row |= {heading: value for heading, value in own_naming.items() if heading in ("Id", "Name")}
        table.rows.append(row)
        table.namings.add(tuple(item for item in for_children.items() if not item[0].startswith(_LINK)))
        for_children[_LINK + _title(place)] = len(table.rows) + 1
        for name, value in fields.items():
            for keys, leaf in _leaves((name,), value, self._positions):
                if isinstance(leaf, Result):
                    self.results.append(leaf)
                    if place:
                        row[_heading(keys)] = f"See the sheets numbered {len(self.results)}"
                elif _is_list_of_parts(leaf):
                    for part in leaf:
                        self.add((*place, *keys), _fields(part), for_children)
                else:
                    cells = _cells(_heading(keys), leaf)
                    row |= cells
                    if keys[-1] in self._shares:
                        table.formats |= dict.fromkeys(cells, PERCENT)


def all_sheets(result: Result) -> list[Sheet]:
    """A result's tables, then what is needed to repeat it.

    The module that lays out its kind may give `sheets(result)`, which then takes the place of `sheets_of`.
    """
    module = importlib.import_module(f"evenhand.report.{result.kind}")
    tables = getattr(module, "sheets", sheets_of)(result)
    has_settings = any(sheet.title == SETTINGS for sheet in tables)
    return list(tables) if has_settings else [*tables, _provenance(result)]


def sheet_of_rows(title: str, rows: Sequence[Row], caption: str = "", labels: int = 1) -> Sheet:
    """A sheet with the columns in which some row has a value. Those headed "(%)" hold shares."""
    sheet = _Table(list(rows)).sheet(title, ())
    formats = {heading: PERCENT for heading in sheet.header if "(%)" in heading}
    return replace(sheet, caption=caption, formats=formats, labels=labels)


def left_out_sheets(result: Result) -> list[Sheet]:
    """The sheet on who was left out, if anyone was."""
    return [sheet for sheet in sheets_of(result) if sheet.title == "Left out"]


def _provenance(result: Any) -> Sheet:
    given = result.input
    rows = [[f"SHA-256 of {file.name}", file.sha256] for file in given.files or ()]
    rows += [["SHA-256 of the counts", given.tally_sha256], ["SHA-256 of the policy", given.policy_sha256]]
    settings = given.to_dict() if (given := getattr(result, "settings", None)) else {}
    for name, value in settings.items():
        is_nested = isinstance(value, list | dict)
        rows.append([name, json.dumps(value, ensure_ascii=False) if is_nested and value else value])
    rows.append(["Evenhand version", result.version])
    stated = [row for row in rows if row[1] not in (None, [], {})]
    return Sheet(SETTINGS, ["Item", "Value"], stated, formats={"Value": AS_GIVEN})


def sheets_of(result: Result, positions: Positions | None = None) -> list[Sheet]:
    """Every figure in a result. Those of the results that it holds follow, behind a number and their kind."""
    content: Any = result if isinstance(result, Part) else result.encoded()
    flattener = _Flattener(result, positions or {})
    totals = {}
    for name, value in _fields(content).items():
        if name in _SHOWN_ELSEWHERE:
            continue
        if name == "reading":
            totals["left_out"] = value.left_out if value else ()
        elif isinstance(value, Part) and not isinstance(value, Result):
            flattener.add((name,), _fields(value), {})
        elif isinstance(value, Mapping) and _is_list_of_parts(list(value.values())):
            for key, part in value.items():
                flattener.add((name,), {"name": key} | _fields(part), {})
        else:
            totals[name] = value
    flattener.add((), totals, {})

    order = ["", *_fields(content), "left_out"]
    places = sorted(flattener.tables, key=lambda place: order.index(place[0] if place else ""))
    needless = {_LINK + _title(place) for place, table in flattener.tables.items() if table.has_distinct_names}
    sheets = [flattener.tables[place].sheet(_title(place), needless) for place in places]
    for number, inner in enumerate(flattener.results, 1):
        sheets += [replace(sheet, title=f"{number} {inner.kind} - {sheet.title}") for sheet in all_sheets(inner)]
    return [sheet for sheet in sheets if sheet.header]


def _fields(part: Part) -> dict[str, Any]:
    values = (getattr(part, name) for name in part.__struct_fields__)
    return dict(zip(part.__struct_encode_fields__, values, strict=True))


def _leaves(keys: Keys, value: Any, positions: Positions) -> Iterator[tuple[Keys, Any]]:
    """What a field holds, down to single values, estimates, lists of parts and whole results."""
    if value is UNSET or value is None:
        return
    if isinstance(value, Result | Estimate) or _is_label(value) or _is_list_of_parts(value):
        yield keys, value
    elif isinstance(value, Part | Mapping):
        for name, inner in (_fields(value) if isinstance(value, Part) else value).items():
            yield from _leaves((*keys, str(name)), inner, positions)
    elif isinstance(value, list | tuple):
        names = positions.get(keys[-1]) or [str(position + 1) for position in range(len(value))]
        for name, inner in zip(names, value, strict=True):
            yield from _leaves((*keys, name), inner, positions)
    elif isinstance(value, Encodable):
        yield from _leaves(keys, value.encoded(), positions)
    else:
        yield keys, value


def _is_list_of_parts(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], Part) and not isinstance(value[0], Result)


def _is_label(value: Any) -> bool:
    """Whether it reads as one piece of text: a name, a group, or a list of either."""
    if isinstance(value, Mapping):
        return all(level is None or isinstance(level, str) for level in value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_label, value))
    return isinstance(value, str)


def _is_naming(value: Any) -> bool:
    return _is_label(value) or type(value) in (int, float)


def _plain(value: object) -> object:
    return _text(value) if _is_label(value) else value


def _text(label: Any) -> str:
    if isinstance(label, Mapping):
        return " & ".join(f"{name}={'(missing)' if level is None else level}" for name, level in label.items())
    if isinstance(label, list | tuple):
        return "; ".join(map(_text, label))
    return str(label)


def _cells(heading: str, value: Any) -> Row:
    return estimate_columns(heading, value) if isinstance(value, Estimate) else {heading: _plain(value)}


def estimate_columns(heading: str, value: Estimate | None) -> Row:
    """An estimate's value, low and high, or why it has none."""
    if value is None:
        return {}
    if value.value is None:
        return {heading: "undefined", f"{heading}, why undefined": value.reason}
    return dict(zip([heading, f"{heading}, low", f"{heading}, high"], estimate_cells(value), strict=True))


def estimate_cells(estimate: Estimate) -> list[object]:
    """An estimate as its value, low and high."""
    if estimate.value is None:
        return ["undefined", None, None]
    return [estimate.value, *("unbounded" if end is None else end for end in (estimate.low, estimate.high))]


def _title(place: Keys) -> str:
    return _heading(place, " - ") or "Totals"


def _heading(keys: Sequence[str], between: str = ": ") -> str:
    telling = [name for name in keys[:-1] if name not in _CONTAINERS] + list(keys[-1:])
    return capital(between.join(_WORDS.get(name) or title_of(name) for name in telling))
