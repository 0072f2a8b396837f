"""`evenhand scan`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver


@shared("features", "categorical", *JOBS["scan"], "favorable", "confidence", *OUTPUT)
def command(
    files: Files,
    metric: Annotated[str, typer.Option(help="The rate to search on.")] = "error_rate",
    depth: Annotated[int, typer.Option(help="The most conditions in a subgroup.")] = 3,
    min_size: Annotated[int, typer.Option(help="The fewest people in a subgroup.")] = 30,
    subgroups: Annotated[int | None, typer.Option(help="The most subgroups to report (5).")] = None,
    **settings: Any,
) -> None:
    """Search for subgroups that fare worse, with p-values that allow for the search."""
    own = {"data": files, "metric": metric, "depth": depth, "min_size": min_size, "subgroups": subgroups}
    deliver(evenhand.scan, files, own | settings, "Searching")
