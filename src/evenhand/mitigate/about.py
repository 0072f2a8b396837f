"""What a threshold rule remembers of how it was fitted."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping
from typing import Any, Self

from msgspec import UNSET, UnsetType

from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.fitted_scores import FittedScores
from evenhand.parts import Json, Part, changed, from_plain, to_plain


class About(Part, frozen=True, kw_only=True):
    """A rule's certificate, and how to read a table for it. It also reads as the dict of its JSON."""

    favorable: str | UnsetType | None = UNSET
    certificate: Certificate | None = None
    missing: Mapping[str, tuple[str, ...]] | None = None
    """The values that meant "not known", by column."""
    score: str | None = None
    """The score's column. Only a rule from the command line has this and the next three."""
    id: str | UnsetType | None = UNSET
    bins: Mapping[str, tuple[float, ...]] | None = None
    fitted_where: tuple[str, ...] | None = None
    """The columns that `--where` chose the rows by."""
    same: Mapping[str, Mapping[str, str]] | None = None
    """The values that were counted as part of another group, by column."""
    one_of: Mapping[str, tuple[str, ...]] | None = None
    """The flag columns that each attribute was made from."""
    fitted_scores: FittedScores | None = None
    """Only in a rule that was fitted on scores, and not with a model."""
    blank_shares: Mapping[str, float] | None = None
    """The share of the fit's rows in which each attribute was missing, if any was."""
    others: Mapping[str, Any] | None = None
    """Keys that someone added to the JSON, where they stand beside the rest."""

    @classmethod
    def from_json(cls, plain: Mapping[str, Any]) -> Self:
        """What a stored rule's `about` stands for."""
        own_keys = set(cls.__struct_fields__) - {"others"}
        own = {key: value for key, value in plain.items() if key in own_keys}
        others = {key: value for key, value in plain.items() if key not in own_keys}
        return changed(from_plain(to_plain(own), cls), others=others or None)

    def to_dict(self) -> Json:
        """The JSON form."""
        own: Json = to_plain(changed(self, others=None))
        return {**own, **(self.others or {})}

    def get(self, key: str, default: Any = None) -> Any:
        """As for a dict."""
        return self.to_dict().get(key, default)

    def keys(self) -> KeysView[str]:
        """As for a dict."""
        return self.to_dict().keys()

    def items(self) -> ItemsView[str, Any]:
        """As for a dict."""
        return self.to_dict().items()

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_dict())
