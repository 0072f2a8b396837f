"""`evenhand explain`."""

from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli.options import JOBS, OUTPUT, shared, taken
from evenhand.cli.printing import deliver
from evenhand.data.options import flag_of
from evenhand.errors import InputError
from evenhand.monitor.store_location import StoreLocation


@shared(*JOBS["explain"], "favorable", "reference", "confidence", *OUTPUT)
def command(
    before: Annotated[
        str, typer.Argument(help="A file or, with --store, a batch or a range such as 2027-01..2027-03.")
    ],
    after: str,
    segment: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Split the change into this column's mix and rates.")
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Rank this column by how far it moved.")
    ] = None,
    policy: Annotated[str | None, typer.Option(metavar="FILE", help="With --store, the monitor's policy.")] = None,
    store: Annotated[
        str | None, typer.Option(metavar="FILE|ADDRESS", help="The monitor's store. The default is $EVENHAND_STORE.")
    ] = None,
    **settings: Any,
) -> None:
    """Say whether a change in a ratio is more than noise, and where it came from."""
    if policy is None and store is not None:
        raise InputError("Give two files with their columns, or else two periods with both --policy and --store.")
    if policy is None:
        own = {"before": before, "after": after, "segments": segment, "features": feature}
        deliver(evenhand.explain_change, [before, after], own | settings, "Counting")
        return
    is_given = {name: bool(value) for name, value in settings.items() if name not in OUTPUT}
    is_given["confidence"] = settings["confidence"] != 0.95
    is_given["segment"] = bool(segment)
    is_given["feature"] = bool(feature)
    for name, given in is_given.items():
        if given:
            raise InputError(f"With --store the policy says how data is read, so {flag_of(name)} cannot apply.")
    location = StoreLocation.of(store)
    deliver(
        lambda policy: evenhand.Monitor(policy, location).explain(before, after),
        [policy, location.file],
        {"policy": policy} | taken(settings, *OUTPUT),
    )
