"""How the data was read: which values had which meaning, and who was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.census import Census
from evenhand.data.probabilities import PROBABILITY_SUM
from evenhand.parts import Json

WHY, COLUMN = "@why", "@column"
"""The keys that say why rows were left out, which is "where", "exclude" or "missing", and in which column."""

Meanings = Mapping[str, tuple[str, ...]]
"""The values of one column that were read as "positive", as "negative" and as "missing"."""


@dataclass(frozen=True)
class Account:
    """What a result needs to say how its data was read. Accounts add, as their tallies do."""

    values: Mapping[str, Meanings] = field(default_factory=dict)
    left_out: Cells | None = None
    """`rows` and people, `n`, by the groups, any column of days, `WHY` and `COLUMN`. None if nobody was.

    With probabilities, it has a tally's sums of those too."""
    census: Census | None = None
    """The counts of different ids, if there is an id and they are known."""
    cut_offs: tuple[float, ...] = ()
    """The thresholds that `top` came to: one, unless batches or periods were each cut by themselves."""

    def with_values(self, column: str, meanings: Meanings) -> "Account":
        """The same, with more values of a column."""
        known = dict(self.values.get(column, {}))
        for meaning, values in meanings.items():
            if values:
                known[meaning] = tuple(sorted({*known.get(meaning, ()), *values}))
        return replace(self, values={**self.values, column: known}) if known else self

    def with_left_out(self, more: Cells | None) -> "Account":
        """The same, with more people left out. Only the keys that both have are kept."""
        if more is None or not len(more):
            return self
        parts = [more] if self.left_out is None else [self.left_out, more]
        shared = [name for name in parts[0].keys if name in more.keys]
        parts = [Cells({name: part.keys[name] for name in shared}, _people(part)) for part in parts]
        return replace(self, left_out=Cells.concat(parts).rollup())

    @staticmethod
    def pool(accounts: Sequence["Account"]) -> "Account":
        """The sum of some accounts."""
        total = accounts[0]
        for account in accounts[1:]:
            for column, meanings in account.values.items():
                total = total.with_values(column, meanings)
            total = total.with_left_out(account.left_out)
            total = replace(total, cut_offs=tuple(sorted({*total.cut_offs, *account.cut_offs})))
        if len(accounts) == 1:
            return total
        known = [account.census for account in accounts if account.census is not None]
        return replace(total, census=Census.pool(known) if len(known) == len(accounts) else None)

    def to_dict(self) -> Json:
        """The stored form."""
        values = {
            column: {meaning: list(texts) for meaning, texts in meanings.items()}
            for column, meanings in self.values.items()
        }
        optional: Json = {} if self.census is None else {"census": self.census.to_dict()}
        if self.cut_offs:
            optional["cut_offs"] = list(self.cut_offs)
        if self.left_out is None:
            return {"values": values, "left_out": None, **optional}
        keys = {name: key.tolist() for name, key in self.left_out.keys.items()}
        sums = {name: amounts.tolist() for name, amounts in self.left_out.sums.items()}
        sums |= {name: self.left_out.sums[name].astype(np.int64).tolist() for name in ("rows", "n")}
        return {"values": values, "left_out": {"keys": keys, "sums": sums}, **optional}

    @classmethod
    def from_dict(cls, saved: Json) -> "Account":
        """Rebuild an account from what `to_dict` gave."""
        values = {
            column: {meaning: tuple(texts) for meaning, texts in meanings.items()}
            for column, meanings in saved["values"].items()
        }
        census = Census.from_dict(saved["census"]) if "census" in saved else None
        cut_offs = tuple(map(float, saved.get("cut_offs", ())))
        if saved["left_out"] is None:
            return cls(values, None, census, cut_offs=cut_offs)
        keys = {name: Factor.of(levels) for name, levels in saved["left_out"]["keys"].items()}
        sums = {name: np.array(amounts, dtype=float) for name, amounts in saved["left_out"]["sums"].items()}
        if not {"rows", "n"} <= sums.keys():
            raise ValueError("those who were left out are not counted")
        return cls(values, Cells(keys, sums), census, cut_offs=cut_offs)


def with_reason(cells: Cells, why: str, column: str) -> Cells:
    """Cells that were left out, all for one reason."""
    first = np.zeros(len(cells), dtype=np.intp)
    return cells.with_key(WHY, Factor(first, [why])).with_key(COLUMN, Factor(first, [column]))


def _people(cells: Cells) -> dict[str, np.ndarray]:
    of_probabilities = {name: amounts for name, amounts in cells.sums.items() if name.startswith(PROBABILITY_SUM)}
    return {"rows": cells.sums["rows"], "n": cells.sums.get("n", cells.sums["rows"]), **of_probabilities}
