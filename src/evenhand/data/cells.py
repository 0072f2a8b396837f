"""A small grouped table: coded keys and sums. All regrouping in the product happens here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evenhand.stats.bounds import Bools, Floats, Ints


class Factor(NamedTuple):
    """A column as codes into its distinct values."""

    codes: Ints
    levels: Sequence[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Factor":
        """A short list of values, coded."""
        return cls(np.arange(len(values)), values).recode(values)

    def recode(self, values: Sequence[Any], order: Callable[[Any], Any] | None = None) -> "Factor":
        """Give each level a new value, and merge those that become equal."""
        levels = list(dict.fromkeys(values))
        if order:
            levels.sort(key=order)
        position = {level: i for i, level in enumerate(levels)}
        return Factor(np.array([position[value] for value in values], dtype=np.intp)[self.codes], levels)

    def flags(self, test: Callable[[Any], bool]) -> Bools:
        """`test` for every row, at the cost of one call for each level."""
        return np.array([test(level) for level in self.levels], dtype=bool)[self.codes]

    def totals(self, amounts: Floats | None = None) -> Floats:
        """The sum of `amounts`, or the number of rows, for each level."""
        return np.bincount(self.codes, amounts, len(self.levels)).astype(float, copy=False)

    def numbers(self) -> Floats:
        """Every row's value, for a factor whose levels are numbers or None."""
        return np.array(self.levels, dtype=float)[self.codes]

    def tolist(self) -> list[Any]:
        """Every row's value."""
        return [self.levels[code] for code in self.codes.tolist()]


def combine(factors: Iterable[Factor], rows: int) -> tuple[Ints, int]:
    """Number the combinations in sorted order. The numbers stay below the size that comes second."""
    index, size = np.zeros(rows, dtype=np.intp), 1
    for codes, levels in factors:
        index *= len(levels)
        index += codes
        size *= len(levels)
        if size > 4 * rows + 4096:
            present, index = np.unique(index, return_inverse=True)
            size = len(present)
    return index, size


def distinct(factors: Sequence[Factor], rows: int) -> tuple[Ints, Ints]:
    """Each row's number among the combinations that occur, and one row of each combination."""
    index, size = combine(factors, rows)
    example = np.full(size, -1, dtype=np.intp)
    example[index] = np.arange(rows)
    present = example >= 0
    return (present.cumsum() - 1)[index], example[present]


@dataclass(frozen=True)
class Cells:
    """Sums for each combination of keys. `sums["rows"]` is always there."""

    keys: Mapping[str, Factor]
    sums: Mapping[str, Floats]

    def __len__(self) -> int:
        return len(self.sums["rows"])

    def rollup(self, names: Iterable[str] | None = None) -> "Cells":
        """Sum over every key but `names`. Without names, merge cells whose keys are equal."""
        keys = self.keys if names is None else {name: self.keys[name] for name in names}
        index, examples = distinct(list(keys.values()), len(self))
        merged = Factor(index, range(len(examples)))
        return Cells(
            {name: Factor(key.codes[examples], key.levels) for name, key in keys.items()},
            {name: merged.totals(amounts) for name, amounts in self.sums.items()},
        )

    def where(self, keep: Bools | Ints) -> "Cells":
        """Some of the cells, without the levels that they no longer use."""
        keys = {}
        for name, key in self.keys.items():
            used, codes = np.unique(key.codes[keep], return_inverse=True)
            keys[name] = Factor(codes, [key.levels[code] for code in used.tolist()])
        return Cells(keys, {name: amounts[keep] for name, amounts in self.sums.items()})

    def with_key(self, name: str, key: Factor) -> "Cells":
        """The same cells with one key added or replaced."""
        return Cells({**self.keys, name: key}, self.sums)

    @staticmethod
    def concat(parts: Sequence["Cells"]) -> "Cells":
        """The cells of several tables with the same keys and sums, not yet merged."""
        keys = {}
        for name in parts[0].keys:
            levels: list[Any] = []
            codes = []
            for part in parts:
                codes.append(part.keys[name].codes + len(levels))
                levels.extend(part.keys[name].levels)
            keys[name] = Factor(np.concatenate(codes), levels).recode(levels)
        return Cells(keys, {name: np.concatenate([p.sums[name] for p in parts]) for name in parts[0].sums})
