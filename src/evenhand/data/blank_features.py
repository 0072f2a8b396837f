"""What to say when a user's model cannot take the blanks in its inputs."""

from collections.abc import Mapping

from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, blanks_in
from evenhand.data.source import Source
from evenhand.data.values import text_of
from evenhand.errors import InputError, listing, option, plural

_IMPUTE = "fill them in as the model's pipeline does in use, for instance with make_pipeline(SimpleImputer(), model)"


def is_about_blanks(error: Exception, features: Mapping[str, Feature]) -> bool:
    """Whether a library's error is over missing values, and the features have some."""
    names_them = "NaN" in str(error) or "missing value" in str(error)
    return names_them and any(blanks_in(feature).any() for feature in features.values())


def blanks_error(features: Mapping[str, Feature], source: Source) -> InputError:
    """The error for a model that failed on blanks, with the rows to leave out if the job can."""
    counts = {name: int(blanks_in(feature).sum()) for name, feature in features.items()}
    counts = {name: count for name, count in counts.items() if count}
    found = listing([f'"{name}" in {plural(count, "row")}' for name, count in counts.items()], len(counts))
    if not source.can_exclude:
        return InputError(
            f"The model cannot take blanks, and finds them for {found}. Fill them in, or drop those rows."
        )
    written = {name: _as_written(name, features[name], source) for name in counts}
    return InputError(
        f"The model cannot take blanks, and finds them for {found}. Leave those rows out with "
        f"{option('exclude', written)}, or {_IMPUTE}."
    )


def _as_written(name: str, feature: Feature, source: Source) -> list[str]:
    """The values that were read as a blank: nothing, or among numbers a word such as "N/A"."""
    if isinstance(feature, Factor):
        return [""]
    key = source.fetch([name])[0][name]
    texts = {text_of(level) or "" for level, rows in zip(key.levels, key.totals(), strict=True) if rows}
    return sorted(text for text in texts if not any(map(str.isdigit, text)))
