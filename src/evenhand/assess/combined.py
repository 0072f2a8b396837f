"""Several results as the sections of one report."""

from evenhand.output import PathLike, stored
from evenhand.result import FORMAT, Json, Record, Result, heading

KINDS = (
    "audit",
    "scan",
    "sample_size",
    "proxies",
    "individual",
    "counterfactual",
    "comparison",
    "gate",
    "impact",
    "explain",
    "monitor",
    "ranking",
    "reranking",
)


class Combined(Record):
    """The result of `evenhand.combine`."""

    view = "combined"


def combine(*results: Result | PathLike) -> Combined:
    """Put results, or the JSON files that they were saved to, into one report.

    Examples
    --------
    >>> from evenhand import sample_size
    >>> len(combine(sample_size(0.5, 0.4), sample_size(0.5, 0.3)).to_dict()["results"])
    2
    """
    parts = [result.to_dict() if isinstance(result, Result) else saved_result(result) for result in results]
    return Combined(heading({}, {}) | {"results": parts})


def saved_result(path: PathLike) -> Json:
    """The JSON that a command wrote."""
    with stored(path, KINDS, FORMAT, "result, such as --json writes") as saved:
        return saved
