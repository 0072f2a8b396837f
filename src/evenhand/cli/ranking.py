"""`evenhand ranking`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from evenhand.cli.options import JOBS, OUTPUT, Files, numbers, shared, taken
from evenhand.cli.printing import check_outputs, deliver

command = typer.Typer(help="Audit a recommender from its log, and re-rank its candidates.")
_TABLES = ("user", "item", "rank", "k", "items", "item_groups", "creator", "creators", "users", "user_groups", "bins")
_RERANKED = (*(name for name in _TABLES if name != "rank"), "request")
_OPTIONS = tuple(name for name in JOBS["ranking"] if name not in _TABLES)
FirstRank = Annotated[int, typer.Option(metavar="0|1", help="The rank of the top place.", rich_help_panel="Columns")]


def _inputs(files: list[str], settings: Mapping[str, Any]) -> list[str | None]:
    return [*files, *(settings.get(name) for name in ("items", "creators", "users", "relevant"))]


@command.command()
@shared(*_TABLES, "merit", "relevant", "gain", "completed", "request", "confidence", *JOBS["ranking audit"], *OUTPUT)
def audit(files: Files, first_rank: FirstRank = 1, **settings: Any) -> None:
    """Measure creators' exposure and users' quality by group, from a log of impressions."""
    from evenhand import ranking

    given = {name: value for name, value in settings.items() if value is not None}
    deliver(ranking.audit, _inputs(files, settings), {"shown": files, "first_rank": first_rank, **given}, "Counting")


@command.command()
@shared(*_RERANKED, "seed", *_OPTIONS, *OUTPUT)
def rerank(
    files: Files,
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the lists: .csv or .parquet.")],
    score: Annotated[str, typer.Option(metavar="COLUMN", help="The model's score for each candidate.")] = "score",
    rank: Annotated[str, typer.Option(metavar="NAME", help="What to call the output's column of places.")] = "rank",
    min_exposure_ratio: Annotated[
        float | None, typer.Option(help="A floor for every group, as a multiple of its share of the catalogue.")
    ] = None,
    floor: Annotated[
        list[str] | None, typer.Option(metavar="GROUP=0.3", help="A group's least share of exposure.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="GROUP=0.3", help="A group's share, to within half a point.")
    ] = None,
    max_user_gap: Annotated[
        float | None, typer.Option(help="The most by which one user group's loss may exceed another's.")
    ] = None,
    discount: Annotated[bool, typer.Option(help="Weigh each place by 1 / log2(1 + rank).")] = True,
    first_rank: FirstRank = 1,
    **settings: Any,
) -> None:
    """Choose each user's top k (10) from a table of candidates, meeting floors on exposure at the least loss."""
    from evenhand.data.columns import Columns
    from evenhand.ranking.candidates import rerank_table
    from evenhand.ranking.tables import tables_of

    check_outputs(_inputs(files, settings), [out])
    own: dict[str, Any] = {
        "data": files,
        "tables": tables_of(first_rank=first_rank, rank=rank, **taken(settings, *_RERANKED)),
        "score": score,
        "out": out,
        "options": Columns.for_job("ranking", **taken(settings, *_OPTIONS)),
        "min_exposure_ratio": min_exposure_ratio,
        "floors": numbers("floor", floor),
        "targets": numbers("target", target),
        "max_user_gap": max_user_gap,
        "discount": discount,
        **taken(settings, "seed", *OUTPUT),
    }
    deliver(rerank_table, [*_inputs(files, settings), out], own, "Ranking")
