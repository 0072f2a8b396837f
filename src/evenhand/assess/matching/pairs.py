"""The pairs for review. They are people's rows, so they go to the file that the user names and nowhere else."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evenhand.assess.causes.people import People
from evenhand.assess.matching.likeness import Likeness
from evenhand.assess.matching.search import NOBODY, Pool, distances
from evenhand.data.cells import Factor
from evenhand.data.rows import Rows, blanks_in
from evenhand.data.source import Source
from evenhand.data.values import text_of
from evenhand.errors import InputError
from evenhand.output import PathLike, write_csv_columns
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.workbook import AS_GIVEN, Line, Sheet, write_workbook

Column = NDArray[np.object_]

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_KEY = (
    "Each row sets a file that was turned down beside one that was accepted. A turned-down file with no match has a "
    "row of its own, at the end of its group. A match is a reason to read both files, and no proof of unequal "
    "treatment.",
    '"record" counts the rows of data from 1, without the header. "distance" is 0 for equal values, and 1 if every '
    "factor differs by its whole tolerance.",
    "This workbook holds people's own rows. Keep it as you keep the data.",
)


@dataclass(frozen=True)
class Pairs:
    """One group's lines in the order of review. A file with no match is paired with `NOBODY`."""

    attribute: str
    turned_down: Ints
    accepted: Ints
    rank: Ints
    distance: Floats
    as_strong: Bools

    @classmethod
    def found(cls, attribute: str, files: Ints, likeness: Likeness, people: People, pools: Sequence[Pool]) -> "Pairs":
        """Search the pool of all matches, and then any pool of those that are no stronger, which take first place."""
        matches = pools[0].nearest(files)
        as_strong = np.zeros(matches.shape, dtype=bool)
        if len(pools) > 1:
            no_stronger = np.full_like(matches, NOBODY)
            is_matched = matches[:, 0] != NOBODY
            no_stronger[is_matched] = pools[1].nearest(files[is_matched])
            as_strong = no_stronger != NOBODY
            matches = _filled_up(no_stronger, matches, people)
        distance = np.where(matches == NOBODY, np.inf, distances(likeness, files, matches))

        order = np.lexsort((files, distance[:, 0], ~as_strong[:, 0]))
        has_line = matches[order] != NOBODY
        has_line[:, 0] = True
        place, rank = np.nonzero(has_line)
        file = order[place]
        return cls(attribute, files[file], matches[file, rank], rank + 1, distance[file, rank], as_strong[file, rank])

    @property
    def matched(self) -> Ints:
        """The turned-down files that have a match, once for each match."""
        return np.asarray(self.turned_down[self.accepted != NOBODY])


def _filled_up(first: Ints, spare: Ints, people: People) -> Ints:
    """Each file's `first` matches, and in any places that are left, the `spare` ones of other people."""
    is_repeat = people.are_same(spare[:, :, None], first[:, None, :]) & (first != NOBODY)[:, None, :]
    both = np.hstack([first, np.where(is_repeat.any(axis=2), NOBODY, spare)])
    order = np.argsort(both == NOBODY, axis=1, kind="stable")
    return np.take_along_axis(both, order[:, : first.shape[1]], axis=1)


def check_name(path: PathLike) -> None:
    """Refuse a name that asks for a format that is not written."""
    if Path(path).suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f'The matched files cannot go to "{path}". Give a name that ends in .csv or .xlsx.')


def refuse_overwriting(path: PathLike, source: Source) -> None:
    """Refuse to replace the data, by whatever name, pattern or folder it was given."""
    if not Path(path).is_file():
        return
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if any(digest == read.sha256 for read in source.files()):
        raise InputError(f'"{path}" holds the data, which would be lost. Choose another path.')


def write_pairs(
    path: PathLike, found: Sequence[Pairs], rows: Rows, original: Source, likeness: Likeness, show: Sequence[str]
) -> None:
    """Write a line for each pair, with each column's two values side by side as `original` holds them."""
    columns = rows.columns
    named = [columns.id, *show, *columns.groups, columns.decision, columns.score, *rows.features]
    names = {original.position(name): name for name in named if name is not None}.values()
    written = original.fetch(list(names))[0]
    is_workbook = Path(path).suffix.lower() == ".xlsx"
    quantities = [name for name, feature in rows.features.items() if not isinstance(feature, Factor)]

    turned_down = np.concatenate([pairs.turned_down for pairs in found])
    accepted = np.concatenate([pairs.accepted for pairs in found])
    is_pair = accepted != NOBODY
    records = rows.input_positions() + 1
    positions = rows.unselected_positions()
    table = _findings(found, rows, likeness)
    table.append(("record (turned down)", records[turned_down].astype(object)))
    table.append(("record (accepted)", _only(is_pair, records[accepted])))
    for name, key in written.items():
        as_number = is_workbook and name in (*quantities, columns.score)
        for side, lines, is_there in (("turned down", turned_down, True), ("accepted", accepted, is_pair)):
            cells = _cells(key, positions[lines], is_float32=original.dtype(name) == "float32", as_number=as_number)
            table.append((f"{name} ({side})", _only(is_there, cells)))

    header = [heading for heading, _ in table]
    values = [cells.tolist() for _, cells in table]
    if is_workbook:
        lines_of_cells = list(zip(*values, strict=True))
        formats: Mapping[str, str] = dict.fromkeys(header, AS_GIVEN) | {"distance": "0.00"}
        summary = [Line("Matched files for review", "title"), *map(Line, _KEY)]
        write_workbook(path, [Sheet("Pairs", header, lines_of_cells, formats=formats)], summary)
    else:
        write_csv_columns(path, header, values)


def _findings(found: Sequence[Pairs], rows: Rows, likeness: Likeness) -> list[tuple[str, Column]]:
    """The columns that say what the search found."""
    rank = np.concatenate([pairs.rank for pairs in found])
    turned_down = np.concatenate([pairs.turned_down for pairs in found])
    is_pair = np.concatenate([pairs.accepted for pairs in found]) != NOBODY
    as_strong = np.concatenate([pairs.as_strong for pairs in found])
    distance = np.concatenate([pairs.distance for pairs in found])

    finding = np.where(is_pair, "alike", "no match").astype(object)
    finding[as_strong] = "alike, and at least as strong"
    lacking = ~likeness.comparable[turned_down]
    blanks = {name: blanks_in(feature) for name, feature in rows.features.items()}
    finding[lacking] = [
        "not searched: no " + ", ".join(name for name, blank in blanks.items() if blank[row])
        for row in turned_down[lacking]
    ]
    table = [("case", np.cumsum(rank == 1).astype(object))]
    if len(rows.columns.groups) > 1:
        attributes = np.array([pairs.attribute for pairs in found], dtype=object)
        table.append(("compared by", attributes.repeat([len(pairs.rank) for pairs in found])))
    return [
        *table,
        ("match", _only(is_pair, rank)),
        ("finding", finding),
        ("distance", _only(is_pair, distance.round(4))),
    ]


def _only(where: Bools | bool, values: np.ndarray) -> Column:
    return np.where(where, values.astype(object), np.array(None))


def _cells(key: Factor, positions: Ints, *, is_float32: bool, as_number: bool) -> Column:
    """Some rows' values. Text is left as it was written, unless a workbook can hold it as the same number."""
    used, place = np.unique(key.codes[positions], return_inverse=True)
    cells = np.empty(len(used), dtype=object)
    for i, code in enumerate(used.tolist()):
        value = key.levels[code]
        if is_float32 and value is not None:
            value = np.float32(value)  # As a Python float, 0.7 would have become 0.699999988.
        text = value if isinstance(value, str) else text_of(value)
        cells[i] = Decimal(text) if as_number and text and _PLAIN_NUMBER.fullmatch(text) else text
    return cells[place]
