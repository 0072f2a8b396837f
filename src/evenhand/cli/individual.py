"""`evenhand individual`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, ON_FEATURES, Files, numbers, shared
from evenhand.cli.printing import deliver


@shared(*JOBS["individual"], *ON_FEATURES)
def command(
    files: Files,
    feature_weight: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=2", help="A feature's weight in the distance.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave a feature out of the distance.")
    ] = None,
    distance: Annotated[str, typer.Option(help="A SciPy metric, or module:function.")] = "euclidean",
    scale: Annotated[bool, typer.Option(help="Put numbers in standard deviations.")] = True,
    k: Annotated[int, typer.Option("--k", help="The size of a neighbourhood, with the person in it.")] = 5,
    lipschitz: Annotated[
        float | None, typer.Option(help="The most that a score may change for each unit of distance.")
    ] = None,
    pairs: Annotated[int, typer.Option(help="How many pairs to list.")] = 10,
    **settings: Any,
) -> None:
    """Check that similar people are treated alike, and list pairs for file review."""
    own = {
        "data": files,
        "weights": numbers("feature-weight", feature_weight),
        "ignore": ignore,
        "distance": distance,
        "scale": scale,
        "k": k,
        "lipschitz": lipschitz,
        "pairs": pairs,
    }
    deliver(evenhand.individual, files, own | settings, "Comparing")
