"""`evenhand monitor`."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evenhand
from evenhand.cli.options import OUTPUT, READING, Files, shared, taken
from evenhand.cli.printing import deliver
from evenhand.cli.streams import to_stdout
from evenhand.errors import require
from evenhand.monitor.store_location import StoreLocation

if TYPE_CHECKING:
    from evenhand.monitor.monitor import Monitor, Status

command = typer.Typer(
    help="Follow a model in production. Exits with 0, with 1 for an open breach, or with 3 for any other open alert."
)
_SHARED = ("policy", "store", "webhook", "webhook_warnings", "prometheus", *OUTPUT)


def _run(job: "Callable[[Monitor], Status]", files: list[str], settings: Mapping[str, Any]) -> None:
    if settings["prometheus"]:
        require("prometheus_client", "prometheus")  # before anything is stored
    store = StoreLocation.of(settings["store"])
    inputs = [*files, settings["policy"], store.file, settings.get("join")]
    own = taken(settings, "webhook", "webhook_warnings", "withhold_under")
    status = deliver(
        lambda policy: job(evenhand.Monitor(policy, store, **own)),
        inputs,
        taken(settings, "policy", *OUTPUT),
        "Counting",
        to_prometheus=settings["prometheus"],
    )
    raise typer.Exit(status.exit_status)


@command.command()
@shared(*_SHARED, *READING)
def add(
    files: Files,
    batch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The batch's name, such as 2027-01. Batches are ordered by it.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="Split a history by this column of dates.")] = None,
    period: Annotated[str | None, typer.Option(help="day, week, month (default), quarter or year.")] = None,
    version: Annotated[str | None, typer.Option(help="The model's version. The default is the policy's.")] = None,
    version_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of --version: the version that decided each row.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(metavar="NAME", help="These are only some of the batch's people. Other parts stay.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what is stored for this batch, these days or this part.")
    ] = False,
    **settings: Any,
) -> None:
    """Count a batch into the store. Add it again when its labels arrive."""
    _run(
        lambda monitor: monitor.add(
            files,
            batch,
            time=time,
            period=period,
            version=version,
            version_column=version_column,
            part=part,
            replace=replace,
            **taken(settings, *READING),
        ),
        files,
        settings,
    )


@command.command()
@shared(*_SHARED)
def status(**settings: Any) -> None:
    """Show the open alerts, and the latest batch."""
    _run(lambda monitor: monitor.status(), [], settings)


@command.command()
@shared(*_SHARED)
def report(**settings: Any) -> None:
    """Show the whole history. --html writes the dashboard."""
    _run(lambda monitor: monitor.report(), [], settings)


@command.command()
@shared(*_SHARED)
def acknowledge(
    alert: Annotated[int, typer.Argument(help="The alert's id.")],
    note: Annotated[str, typer.Option(help="What is being done.")] = "",
    **settings: Any,
) -> None:
    """Close an alert. It stays listed until it recovers, and does not fire again before that."""
    _run(lambda monitor: monitor.acknowledge(alert, note), [], settings)


@command.command()
@shared(*_SHARED)
def remove(
    batch: Annotated[str, typer.Argument(help="The batch's name.")],
    part: Annotated[str | None, typer.Option(metavar="NAME|DAY", help="Only this part, or this day, of it.")] = None,
    **settings: Any,
) -> None:
    """Take a batch, or a part of one, out of the store."""
    _run(lambda monitor: monitor.remove(batch, part=part), [], settings)


@command.command()
@shared(*_SHARED)
def adopt(
    former_name: Annotated[
        str | None, typer.Argument(metavar="[OLD_NAME]", help="Leave it out for a store from an earlier Evenhand.")
    ] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="FILE|ADDRESS", help="Copy the model's history from this store.")
    ] = None,
    **settings: Any,
) -> None:
    """Give a model the history that is under its former name, or in another store."""
    _run(lambda monitor: monitor.adopt(former_name, source=source), [source] if source else [], settings)


@command.command()
@shared("store", "prometheus", *OUTPUT)
def overview(
    skip: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Leave out a retired model. Repeat it for more.")
    ] = None,
    **settings: Any,
) -> None:
    """Show every model's verdict, open alerts and freshness, worst first. --prometheus - prints only the gauges."""
    store = StoreLocation.of(settings["store"])
    job = functools.partial(evenhand.monitor_overview, store, skip=skip or ())
    outputs = taken(settings, *OUTPUT)
    if settings["prometheus"] == "-" and not any(outputs.values()):
        result = job()
        to_stdout([result.to_prometheus()])
    else:
        result = deliver(job, [store.file], outputs, to_prometheus=settings["prometheus"])
    raise typer.Exit(result.exit_status)


@command.command()
@shared("policy", "store", *OUTPUT)
def versions(
    period: Annotated[
        str | None, typer.Argument(help="A batch, or a range such as 2027-01..2027-03. The default is all.")
    ] = None,
    champion: Annotated[str | None, typer.Option(metavar="VERSION", help="The version in use.")] = None,
    canary: Annotated[str | None, typer.Option(metavar="VERSION", help="The version on trial.")] = None,
    **settings: Any,
) -> None:
    """Put two versions that ran at the same time side by side."""
    store = StoreLocation.of(settings["store"])
    result = deliver(
        lambda policy: evenhand.Monitor(policy, store).versions(period, champion=champion, canary=canary),
        [settings["policy"], store.file],
        taken(settings, "policy", *OUTPUT),
    )
    raise typer.Exit(result.exit_status)
