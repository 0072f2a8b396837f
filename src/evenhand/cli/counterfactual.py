"""`evenhand counterfactual`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, ON_FEATURES, Files, shared
from evenhand.cli.printing import deliver
from evenhand.errors import InputError


@shared(*JOBS["counterfactual"], "threshold", "reference", *ON_FEATURES)
def command(
    files: Files,
    graph: Annotated[
        str, typer.Option(metavar="FILE", help='A TOML file of edges, or one chain such as "sex -> pay".')
    ],
    legitimate: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A node or chain whose effect is not counted.")
    ] = None,
    mechanism: Annotated[str, typer.Option(help="linear, boosted or module:attribute.")] = "linear",
    **settings: Any,
) -> None:
    """Ask what a model would decide if only a person's attribute had been different."""
    if settings["model"] is None:
        raise InputError("This check calls the model on changed people. Name it: --model module:attribute")
    own = {"data": files, "graph": graph, "legitimate": legitimate, "mechanism": mechanism}
    deliver(evenhand.counterfactual, [*files, graph], own | settings, "Fitting")
