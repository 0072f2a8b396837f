"""The layout of an explained change."""

from collections import Counter

from evenhand.assess.change.explanation import Change, Explanation, PeriodSummary
from evenhand.assess.change.ratios import MOST_PAIRS
from evenhand.errors import plural
from evenhand.report.blocks import Block, Document, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.explain_opening import cause_of, opening, pair_of, signed
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import capital, provenance, ratio, with_interval
from evenhand.report.sheets import sheets_of
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import Sheet

_PART = "Part of the change"
_UNLABELLED = "People whose outcome is not known"
CHANGE_TERMS = (
    Term("Ratio", "One group's rate divided by another's. At 1.00 they are equal."),
    Term("Noise", "Differences that come from chance alone."),
    Term("Population shift", "The people who are decided on have changed."),
    Term("Feature drift", "The inputs that the model reads have changed."),
    Term("Label drift", "The outcomes have changed, while the decisions have not."),
    Term("Changed treatment", "People with the same score now get other decisions."),
    Term("Base rate", "The share of a group who have the outcome that the model predicts."),
)


def sheets(result: Explanation) -> list[Sheet]:
    """The tables of its workbook."""
    by_period = dict.fromkeys(("n", "n_reference", "rates", "rates_reference"), ("before", "after"))
    return sheets_of(result, {**by_period, "shifts": ("group", "reference")})


def layout(result: Explanation) -> Document:
    """What moved and what to do, then every group, then where each change is from."""
    words = Vocabulary.of(result)
    details = [
        Section(pair_of(change, words), _in_full(change, words), folded=place > 0)
        for place, change in enumerate(result.changes)
    ]
    blocks: list[Block] = [
        Section("Every group", [_every_group(result, words)]),
        Section("Where each change is from", details),
    ]
    blocks += plain_notes(result)
    blocks.append(Only("page", [provenance(result)]))
    before, after = (f"{period.name} ({_size(period, result, words)})" for period in result.periods)
    subtitle = f"From {before} to {after}."
    return Document(
        "What changed between two periods",
        subtitle,
        blocks,
        opening=opening(result, words),
        reading_line=READING_LINE,
        terms=CHANGE_TERMS,
    )


def _every_group(result: Explanation, words: Vocabulary) -> Table:
    rows = [
        [
            words.group(change.group),
            words.group(change.reference),
            with_interval(change.before, ratio),
            with_interval(change.after, ratio),
            with_interval(change.change, signed),
            "yes" if change.beyond_noise else "no",
        ]
        for change in result.changes
    ]
    caption = " ".join(f"Ratios of the {words.name(name)}." for name in {change.metric for change in result.changes})
    if MOST_PAIRS in Counter(change.by for change in result.changes).values():
        caption += f" Each attribute has at most its {MOST_PAIRS} surest changes here, so other groups may be left out."
    return Table(["Group", "Against", "Before", "After", "Change", "More than noise"], rows, caption, labels=2)


def _size(period: PeriodSummary, result: Explanation, words: Vocabulary) -> str:
    if result.settings.id is None:
        return words.count(period.n)
    if period.people is None:
        return plural(period.n, "row")
    return f"{plural(period.n, 'row')} of {words.count(period.people)}"


def summary(change: Change, words: Vocabulary) -> str:
    """The change, whether it is real, and its likeliest cause."""
    if change.change.value is None:
        return f"The ratio is undefined. {change.change.reason}"
    sentences = [
        f"For the {words.name(change.metric)}, the ratio went from {with_interval(change.before, ratio)} to "
        f"{with_interval(change.after, ratio)}, a change of {with_interval(change.change, signed)}.",
        "That is more than noise." if change.beyond_noise else "That is within noise.",
    ]
    return " ".join([*sentences, *cause_of(change, words)])


def _in_full(change: Change, words: Vocabulary) -> list[Block]:
    return [Text(summary(change, words)), *advice_blocks(change.next_steps), *detail_blocks(change, words)]


def detail_blocks(change: Change, words: Vocabulary) -> list[Block]:
    """The parts of a change: by factor, by score, by segment and by feature."""
    return [*_factors(change, words), *_scores(change), _segments(change, words), _features(change, words)]


def _factors(change: Change, words: Vocabulary) -> list[Block]:
    if not change.factors:
        return [Text(f"It cannot be split into base rate and error rates. {change.causes.base_rate.reason}", "quiet")]
    parts = change.causes.by_name()
    plot = Dots(
        [_UNLABELLED if name == "unlabelled" else words.heading(name) for name in parts],
        [DotPanel(_PART, list(parts.values()), "number", [Line(0, "No change")])],
        "The parts add up to the change in the ratio.",
        names_title="What moved",
    )
    rows = [
        [
            words.heading(factor.factor),
            words.row(factor.group),
            with_interval(factor.before),
            with_interval(factor.after),
            with_interval(factor.part, signed),
        ]
        for factor in change.factors
    ]
    if change.causes.unlabelled is not None:
        rows.append([_UNLABELLED, "", "", "", with_interval(change.causes.unlabelled, signed)])
    caption = "A limit on equalized odds follows only the wider of two gaps, so it can stand still while one moves."
    return [plot, Table(["What moved", "Group", "Before", "After", _PART], rows, caption, labels=2)]


def _scores(change: Change) -> list[Block]:
    scores = change.scores
    if scores is None:
        return []
    rows = [
        ["Who gets which score", with_interval(scores.mix, signed)],
        ["Decisions at the same score", with_interval(scores.rate, signed)],
    ]
    caption = f"The whole change, split over {plural(scores.bands, 'band')} of the score."
    if scores.outcomes_observed.value is not None:
        caption += (
            f" The new scores foretell a change of {with_interval(scores.outcomes_expected, signed)} in the ratio "
            f"of base rates, which changed by {with_interval(scores.outcomes_observed, signed)}."
        )
    return [Table(["Through the scores", _PART], rows, caption)]


def _segments(change: Change, words: Vocabulary) -> Table:
    def place(segment: str, value: str | None, stands_out: bool) -> str:
        """Some value of a segment always leads, so one is named only if it stands out from noise."""
        return words.level(segment, value) if change.beyond_noise and stands_out else "(none stands out)"

    rows = [
        [
            capital(words.column(split.segment)),
            with_interval(split.mix, signed),
            place(split.segment, split.most_mix, split.mix_matters),
            with_interval(split.rate, signed),
            place(split.segment, split.most_rate, bool(split.concentrated)),
        ]
        for split in change.segments
    ]
    header = ["Split by", "From who is where", "Mostly in", "From the rates there", "Mostly in"]
    return Table(header, rows, "Each row splits the whole change.")


def _features(change: Change, words: Vocabulary) -> Table:
    rows = [
        [
            capital(words.column(feature.feature)),
            *(with_interval(shift) for shift in feature.shifts),
            with_interval(feature.link_change),
            "" if feature.part is None else with_interval(feature.part, signed),
        ]
        for feature in change.features
    ]
    header = [
        "Feature",
        f"Moved in {words.row(change.group)}",
        f"Moved in {words.row(change.reference)}",
        f"Link to {words.by(change.by)}",
        _PART,
    ]
    caption = "Moves are shares of people who would have to change value to undo them. The features' parts can overlap."
    return Table(header, rows, caption)
