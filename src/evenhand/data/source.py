"""What every engine offers: one grouped query, and rows for the few checks that need them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.hashing import Hashes
from evenhand.data.signs import Signs
from evenhand.data.values import fold, why_not_a_number
from evenhand.errors import InputError, closest, option
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats, Ints

if TYPE_CHECKING:
    from evenhand.data.columns import Columns
    from evenhand.data.selection import Selection

MAX_CELLS = 5_000_000
"""The most combinations of values that one query may send back."""


class Terms(NamedTuple):
    """The words in which a formula is written once for NumPy and for every lazy engine.

    Arithmetic, comparisons, `&` and `|` work as usual. A missing number makes arithmetic missing and takes
    the `otherwise` branch of `when`; in a sum it counts as zero.
    """

    number: Callable[[str], Any]
    floor: Callable[[Any], Any]
    when: Callable[[Any, Any, Any], Any]
    log: Callable[[Any], Any] = np.log


Formula = Callable[[Terms], Any]
Key = str | Formula
"""A column's own values, or a formula that gives whole numbers."""


class Day(str):
    """A column's name as a key, for its values cut to the day, so that timestamps do not come back one by one."""

    __slots__ = ()


@dataclass(frozen=True)
class Fractions:
    """A formula as a key, whose few values need not be whole numbers."""

    formula: Formula

    def __call__(self, terms: Terms) -> Any:
        return self.formula(terms)


class IdCodes(NamedTuple):
    """Each row's person as a code, and the hash of each code. Some codes may go unused."""

    codes: Ints
    hashes: Hashes
    placeholders: tuple[str, ...] = ()
    """The words, such as "unknown", that were read as no id."""


HAS_ID = "@has id"
"""A key that is None where the id is blank, and otherwise 1."""


class ById(NamedTuple):
    """The answer to a grouped query that also keeps ids apart. A part is some rows with the same id and keys."""

    cells: Cells
    """What `aggregate` would give, with the key `HAS_ID`."""
    cell: Ints
    """Each part's position in `cells`."""
    ids: IdCodes
    sums: Mapping[str, Floats]
    """Each part's sums. Without `rows`, each part is one row."""


class Cut(NamedTuple):
    """The table from which `latest_of` took some rows, and where each stands in it, from 0."""

    table: "Source"
    positions: Ints


class Source(ABC):
    """A table in some engine. Column names are matched whatever their case and spacing."""

    name = "the data"
    columns: Sequence[str]
    date_format: str | None = None
    """How its dates are written, which says where a `Day` is cut. None is year first."""
    time_zone: str | None = None
    """Where a `Day` begins, for times that have a zone. None is UTC."""
    can_exclude = True
    """Whether advice may offer to leave rows out, which a copy cannot."""
    read_only = False
    """Whether its engine lacks the temporary tables, or the hash, that a recommender's joins need."""
    selection: "Selection | None" = None
    """The conditions that its rows were kept by, once `missing`, `exclude` and `where` are applied."""
    cut: Cut | None = None
    made_from: Sequence["Source"] = ()

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.notes: list[str] = []
        self.counts: set[str] = set()
        """Columns that count people, in whose text "1.000" may be a thousand and so is no number."""
        self.signs = Signs(self.notes)
        self.checked: set[str] = set()
        """What it has been searched for, so that a job which counts it several times searches once."""

    def read_like(self, source: "Source") -> None:
        """Take over the name, the notes and the ways of reading of the table that this one is made from."""
        self.name, self.notes, self.counts = source.name, source.notes, source.counts
        self.date_format, self.time_zone = source.date_format, source.time_zone
        self.signs = source.signs
        self.cut = source.cut
        self.made_from = [source]

    @abstractmethod
    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        """Count rows and add up `sums` for each combination of `keys`."""

    @abstractmethod
    def by_id(self, id: str, keys: Mapping[str, Key], sums: Mapping[str, Formula], *, placeholders: bool) -> ById:
        """`aggregate`, in one query that also says which ids each cell holds. `placeholders` are no ids."""

    @abstractmethod
    def span(self, column: str) -> tuple[float, float]:
        """The least and greatest number in a column, or NaN if it has none."""

    @abstractmethod
    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        """Bring rows into memory, in order: some columns as they stand, and some as numbers."""

    @abstractmethod
    def dtype(self, column: str) -> str:
        """How the engine holds a column: "float32", "number" or "other"."""

    def files(self) -> tuple[InputFile, ...]:
        """The files that it was read from, with their hashes."""
        return self.cut.table.files() if self.cut else ()

    def places(self) -> list[str]:
        """The files or sheets that its rows come from, in the order of reading. A joined table adds no rows."""
        return self.made_from[0].places() if self.made_from else []

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        """Where the first cell that passes `test` stands, as a phrase to follow its value, if known."""
        return self.cut.table.locate(column, test) if self.cut else ""

    def refuse_two_units(self, columns: "Columns", names: Sequence[str]) -> None:
        """Refuse columns of numbers whose unit is not the same in all the files or sheets that it was read from."""
        for table in self.made_from:
            table.refuse_two_units(columns, names)

    def before_selection(self, positions: Ints) -> Ints:
        """Where some rows stood before `exclude` and `where` left any out."""
        return self.selection.positions[positions] if self.selection and self.selection.conditions else positions

    def in_input(self, positions: Ints) -> Ints:
        """Where some rows stand in the user's own table, from 0."""
        positions = self.before_selection(positions)
        return self.cut.positions[positions] if self.cut else positions

    def position(self, column: str) -> int:
        """The index of a column, or an error that offers the closest names."""
        return find_column(self.columns, column, self.name)

    def not_a_number(self, column: str, text: str) -> InputError:
        """The error for a cell that should hold a number."""
        place = self.locate(column, lambda cell: fold(cell) == fold(text))
        advice = why_not_a_number(column, text, can_exclude=self.can_exclude)
        return InputError(f'Column "{column}" must hold numbers, but has "{text}"{place}. {advice}')

    def sheet_error(self, column: str, text: str) -> InputError:
        """The error for a cell whose formula failed."""
        place = self.locate(column, lambda cell: fold(cell) == fold(text))
        return InputError(
            f'Column "{column}" has the spreadsheet error {text}{place}. Mend the formula, or if the value is not '
            f"known, use {option('missing', {column: [text]})}."
        )


def find_column(columns: Sequence[str], wanted: str, table: str) -> int:
    """The index of the one column called `wanted`. An exact match wins over one that differs in case."""
    found = [i for i, name in enumerate(columns) if name == wanted] or [
        i for i, name in enumerate(columns) if fold(name) == fold(wanted)
    ]
    if not found:
        raise InputError(f'There is no column "{wanted}" in {table}. {closest(wanted, filter(None, columns))}')
    if len(found) > 1:
        raise InputError(
            f"The header of {table} has duplicate column names: columns {found[0] + 1} and {found[1] + 1} "
            f'are both called "{wanted}". Rename one.'
        )
    return found[0]


def too_many_cells() -> InputError:
    """The error for a query that would send back something close to the rows themselves."""
    return InputError(
        f"The columns have over {MAX_CELLS:,} combinations of values, which is the limit. "
        "Use fewer attributes, leave out identifiers, and put numbers into ranges with --bins."
    )
