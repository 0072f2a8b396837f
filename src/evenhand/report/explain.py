"""The layout of an explained change."""

from collections.abc import Sequence

from evenhand.assess.change.explanation import Cause, Change, Explanation, PeriodSummary
from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import interval_plot
from evenhand.report.phrasing import capital, notes, provenance, ratio, row_name, with_interval
from evenhand.report.sheets import sheets_of
from evenhand.workbook import Sheet

_OPEN = 3
_PART = "Part of the change"


def _signed(value: float) -> str:
    return f"{value:+z.3f}"


def sheets(result: Explanation) -> list[Sheet]:
    """The tables of its workbook."""
    periods = ("before", "after")
    return sheets_of(result, {"n": periods, "n_reference": periods, "shifts": ("group", "reference")})


def layout(result: Explanation) -> Document:
    """For each pair of groups: is it real, where is it from, and what next."""
    blocks: list[Block] = []
    for place, change in enumerate(result.changes):
        title = f"{group_name(change.group)} against {group_name(change.reference)}"
        blocks.append(Section(title, change_blocks(change), folded=place >= _OPEN))
    if len(result.changes) > _OPEN:
        blocks.append(_other_groups(result.changes[_OPEN:]))
    blocks += notes(result)
    blocks.append(Only("page", [provenance(result)]))
    before, after = (f"{period.name} ({_size(period, result)})" for period in result.periods)
    return Document("Why the ratio moved", f"From {before} to {after}.", blocks)


def _other_groups(changes: Sequence[Change]) -> Section:
    """A line for each change whose section is folded, since text and Markdown leave those out."""
    rows = [
        [
            group_name(change.group),
            group_name(change.reference),
            with_interval(change.change, _signed),
            "yes" if change.beyond_noise else "no",
        ]
        for change in changes
    ]
    caption = "Each is given in full in the report (--html) and the JSON (--json)."
    return Section("Other groups", [Table(["Group", "Against", "Change", "More than noise"], rows, caption, labels=2)])


def _size(period: PeriodSummary, result: Explanation) -> str:
    if result.settings.id is None:
        return plural(period.n, "person", "people")
    if period.people is None:
        return plural(period.n, "row")
    return f"{plural(period.n, 'row')} of {plural(period.people, 'person', 'people')}"


def _place(value: str | None, stands_out: bool) -> str:
    """Some value of a segment always leads, so one is named only if it stands out from noise."""
    if not stands_out:
        return "(none stands out)"
    return value or "(missing)"


def summary(change: Change) -> str:
    """The change, whether it is real, and its likeliest cause."""
    if change.change.value is None:
        return f"The ratio is undefined. {change.change.reason}"
    sentences = [
        f"The ratio of {title_of(change.metric)}s went from {with_interval(change.before, ratio)} to "
        f"{with_interval(change.after, ratio)}, a change of {with_interval(change.change, _signed)}.",
        "That is more than noise." if change.beyond_noise else "That is within noise.",
    ]
    if change.cause is Cause.CHANGED_MODEL:
        sentences.append("The likeliest cause is a changed model.")
    elif change.cause in (Cause.SCORES_MOVED, Cause.ERROR_RATES_MOVED):
        sentences.append(f"The {change.cause}, and the evidence does not say why.")
    elif change.cause not in (Cause.NOISE, Cause.UNKNOWN):
        sentences.append(f"The likeliest cause is {change.cause}.")
    places = [f"{split.segment} is {split.most_rate or 'missing'}" for split in change.segments if split.concentrated]
    if places and change.beyond_noise:
        sentences.append(f"Most of the change is where {listing(places)}.")
    return " ".join(sentences)


def change_blocks(change: Change) -> list[Block]:
    """One change in full."""
    return [Text(summary(change)), Items(change.next_steps), *detail_blocks(change)]


def detail_blocks(change: Change) -> list[Block]:
    """The parts of a change: by factor, by score, by segment and by feature."""
    return [*_factors(change), *_scores(change), _segments(change), _features(change)]


def _factors(change: Change) -> list[Block]:
    if not change.factors:
        return [Text(f"It cannot be split into base rate and error rates. {change.causes.base_rate.reason}", "quiet")]
    parts = change.causes.by_name()
    plot = interval_plot(
        [capital(title_of(name)) for name in parts],
        {_PART: list(parts.values())},
        "The parts add up to the change in the ratio.",
        lines={_PART: 0},
        shares=(),
    )
    rows = [
        [
            capital(title_of(factor.factor)),
            row_name(factor.group),
            with_interval(factor.before),
            with_interval(factor.after),
            with_interval(factor.part, _signed),
        ]
        for factor in change.factors
    ]
    if change.causes.unlabelled is not None:
        rows.append(["People without a label", "", "", "", with_interval(change.causes.unlabelled, _signed)])
    caption = (
        "The equalized-odds difference is only the larger of the gaps in two of these rates, so it can stand "
        "still while the other moves."
    )
    return [plot, Table(["Factor", "Group", "Before", "After", _PART], rows, caption, labels=2)]


def _scores(change: Change) -> list[Block]:
    scores = change.scores
    if scores is None:
        return []
    rows = [
        ["Who gets which score", with_interval(scores.mix, _signed)],
        ["Decisions at the same score", with_interval(scores.rate, _signed)],
    ]
    caption = f"The whole change, split over {plural(scores.bands, 'band')} of the score."
    if scores.outcomes_observed.value is not None:
        caption += (
            f" The new scores foretell a change of {with_interval(scores.outcomes_expected, _signed)} in the ratio "
            f"of base rates, which changed by {with_interval(scores.outcomes_observed, _signed)}."
        )
    return [Table(["Through the scores", _PART], rows, caption)]


def _segments(change: Change) -> Table:
    rows = [
        [
            split.segment,
            with_interval(split.mix, _signed),
            _place(split.most_mix, change.beyond_noise and split.mix_matters),
            with_interval(split.rate, _signed),
            _place(split.most_rate, change.beyond_noise and bool(split.concentrated)),
        ]
        for split in change.segments
    ]
    header = ["Segments", "From their mix", "Mostly in", "From their rates", "Mostly in"]
    return Table(header, rows, "Each row splits the whole change.")


def _features(change: Change) -> Table:
    rows = [
        [
            feature.feature,
            *(with_interval(shift) for shift in feature.shifts),
            with_interval(feature.link_change),
            "" if feature.part is None else with_interval(feature.part, _signed),
        ]
        for feature in change.features
    ]
    header = [
        "Feature",
        f"Moved in {row_name(change.group)}",
        f"Moved in {row_name(change.reference)}",
        "Link to the attribute",
        _PART,
    ]
    caption = "Moves are shares of people who would have to change value to undo them. The features' parts can overlap."
    return Table(header, rows, caption)
