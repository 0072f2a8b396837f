"""`evenhand audit`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["audit"], "favorable", "reference", "metrics", "entropy_alpha", "confidence", *OUTPUT)
def command(
    files: Files,
    thresholds: Annotated[
        list[float] | None, typer.Option(metavar="NUMBER", help="A score for the table of cut-offs. Repeat it.")
    ] = None,
    tops: Annotated[
        list[float] | None, typer.Option(metavar="SHARE", help="A share for the table of cut-offs. Repeat it.")
    ] = None,
    quantiles: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="Add a table by quantile of the score: 10 for deciles.")
    ] = None,
    **settings: Any,
) -> None:
    """Measure how each group fared, and how sure that is. Saved tallies may stand in for files."""
    own = {"data": files, "thresholds": thresholds or None, "tops": tops or None, "quantiles": quantiles}
    deliver(evenhand.audit, files, own | settings, "Auditing")
