"""`evenhand sample-size`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import OUTPUT, shared
from evenhand.cli.printing import deliver


@shared("min_ratio", "max_difference", "confidence", *OUTPUT)
def command(
    rate: Annotated[float, typer.Argument(help="One group's true rate.")],
    other: Annotated[
        float | None, typer.Argument(help="The other's. To confirm a limit, the default is the same.")
    ] = None,
    power: Annotated[float, typer.Option(help="The chance of a conclusive result.")] = 0.8,
    groups: Annotated[int, typer.Option(help="How many groups will be compared.")] = 2,
    allocation: Annotated[float, typer.Option(help="The second group's size over the first's.")] = 1.0,
    **settings: Any,
) -> None:
    """Say how many people it takes to detect a gap, or to confirm a limit."""
    own = {"rate": rate, "other": other, "power": power, "groups": groups, "allocation": allocation}
    deliver(evenhand.sample_size, [], own | settings)
