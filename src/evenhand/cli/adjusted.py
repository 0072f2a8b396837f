"""`evenhand adjusted`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, Files, shared
from evenhand.cli.printing import deliver
from evenhand.errors import InputError


def _columns(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


@shared(*JOBS["adjusted"], "reference", "favorable", "categorical", "confidence", *OUTPUT)
def command(
    files: Files,
    factor: Annotated[list[str] | None, _columns("A legitimate factor. Repeat it for more.")] = None,
    outcome: Annotated[str | None, _columns("An amount, such as a rate or pay, in place of a decision.")] = None,
    linear: Annotated[bool, typer.Option("--linear", help="Take every numeric factor as a straight line.")] = False,
    linear_factor: Annotated[list[str] | None, _columns("Take this factor as a straight line.")] = None,
    keep_missing: Annotated[
        list[str] | None, _columns('A factor that the decision-maker lacked too, so that "missing" is a value.')
    ] = None,
    **settings: Any,
) -> None:
    """Measure the gap that remains after legitimate factors, in a decision or an amount."""
    if linear and linear_factor:
        raise InputError("--linear takes every factor as a straight line, and --linear-factor some. Keep one.")
    own = {
        "data": files,
        "factors": factor,
        "outcome": outcome,
        "linear": linear_factor or linear,
        "keep_missing": keep_missing,
    }
    deliver(evenhand.adjusted, files, own | settings, "Fitting")
