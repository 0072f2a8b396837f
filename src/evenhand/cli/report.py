"""`evenhand report`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import OUTPUT, shared
from evenhand.cli.printing import deliver


@shared(*OUTPUT)
def command(
    results: Annotated[list[str], typer.Argument(metavar="RESULT.json...", help="What --json wrote.")], **settings: Any
) -> None:
    """Put the results of other commands into one report."""
    deliver(lambda: evenhand.combine(*results), results, settings)
