"""The layout of gaps that are adjusted for legitimate factors."""

from evenhand.assess.adjusting.results import Adjusted, AdjustedEffect, FactorForm
from evenhand.assess.adjusting.wording import subject
from evenhand.errors import listing, plural
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import interval_plot
from evenhand.report.phrasing import (
    Style,
    notes,
    number,
    percent,
    points,
    provenance,
    ratio,
    span,
    times,
    with_interval,
)
from evenhand.report.sheets import Row, estimate_columns, left_out_sheets, sheet_of_rows
from evenhand.workbook import Sheet

_LIMITS = (
    "A gap that remains does not prove discrimination. A legitimate factor that was left out or badly measured, or a "
    "rule that combines two factors, can leave one.",
    "A gap that vanishes does not prove fair treatment. A factor may itself reflect unequal treatment or stand in for "
    "the group, and its use may still need to be justified.",
    "The gap is an average over everyone compared. It says nothing about any one person's case.",
)
_FORMS = {
    "categories": "categories",
    "line": "a straight line",
    "curve": "a curve",
    "redundant": "redundant: constant, or follows from those above",
}


def layout(result: Adjusted) -> Document:
    """Findings, the gaps before and after, what they do not show, and how the factors were taken."""
    blocks: list[Block] = [
        Section("Findings", _findings(result)),
        Section("Gaps from the reference", [_gaps(result), Only("page", [_plot(result)])]),
        Section("What an adjusted gap does not show", [Items(_LIMITS)]),
    ]
    if result.missing_factors:
        blocks.append(Section("Missing factors", _missing(result)))
    if result.factors:
        blocks.append(Section("How the factors were taken", [_factors(result)]))
    subtitle = f"{plural(result.rows, 'row')}, allowing for {listing(result.settings.factors, 40)}."
    return Document("Adjusted gaps", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def sheets(result: Adjusted) -> list[Sheet]:
    """The tables of its workbook. Gaps in a rate are in points, as in the findings."""
    caption = f"Each group less its reference in {_subject(result)}."
    forms: list[Row] = [
        {"Attribute": form.attribute, "Factor": form.factor, "Taken as": _FORMS[form.form], "Terms": form.columns}
        | {f"Step {number} is above": cut for number, cut in enumerate(form.cuts, 1)}
        for form in result.factors
    ]
    lacking: list[Row] = [
        {
            "Factor": lack.factor,
            "Group": group_name(lack.group),
            "They were": "kept" if lack.kept else "left out",
            "People lacking it": lack.n,
            "Of the group (%)": lack.share,
        }
        for lack in result.missing_factors
    ]
    own = [
        sheet_of_rows("Adjusted gaps", [_effect_row(result, effect) for effect in result.effects], caption),
        sheet_of_rows("Factors", forms),
        sheet_of_rows("Missing factors", lacking),
    ]
    return [sheet for sheet in own if sheet.rows] + left_out_sheets(result)


def _effect_row(result: Adjusted, effect: AdjustedEffect) -> Row:
    outcome = result.settings.outcome
    unit, scale = ("points", 100) if outcome is None else (f"units of {outcome}", 1)
    row: Row = {"Group": group_name(effect.group), "Reference": group_name(effect.reference)}
    row |= {"Attribute": by_name(tuple(effect.group)), "People": effect.n, "Compared": effect.compared}
    gaps = {"Raw gap": effect.raw, "Raw gap of those compared": effect.raw_compared, "Adjusted gap": effect.adjusted}
    for name, gap in gaps.items():
        if gap is not None:
            row |= estimate_columns(f"{name} ({unit})", times(gap, scale))
    if outcome is None:
        row |= estimate_columns("Odds ratio", effect.odds_ratio)
    row |= {"Gap established": effect.established, "Overlap (%)": effect.overlap}
    return row | {"Cautions": " ".join(effect.cautions)}


def _style(result: Adjusted) -> Style:
    return points if result.settings.outcome is None else number


def _findings(result: Adjusted) -> list[Block]:
    ordered = sorted(result.effects, key=lambda effect: (not effect.established, effect.adjusted.value is None))
    blocks: list[Block] = [Items([_finding(result, effect) for effect in ordered])]
    cautions = dict.fromkeys(caution for effect in result.effects for caution in effect.cautions)
    if cautions:
        blocks += [Text("Read these gaps with caution.", "inconclusive"), Items(list(cautions))]
    return blocks


def _subject(result: Adjusted) -> str:
    return subject(result.settings, result.settings.outcome)


def _finding(result: Adjusted, effect: AdjustedEffect) -> str:
    """The raw gap, the adjusted gap, and what the evidence makes of it."""
    group, reference = group_name(effect.group), group_name(effect.reference)
    if effect.raw.value is None:
        return f"No gap can be given for {group}. {effect.raw.reason}"
    before = f"For {group}, {_subject(result)} was {_distance(result, effect.raw, f' than for {reference}')}."
    if effect.adjusted.value is None:
        return f"{before} No adjusted gap can be given. {effect.adjusted.reason}"
    if effect.raw_compared is not None:
        before += f" Among people with every factor on file, it was {_distance(result, effect.raw_compared)}."
    after = f"After allowing for the factors, it was {_distance(result, effect.adjusted)}."
    return f"{before} {after} {_conclusion(result, effect)}"


def _distance(result: Adjusted, gap: Estimate, than: str = "") -> str:
    """A gap as "3.1 points lower (95% interval 1.0 to 5.2)"."""
    assert gap.value is not None and gap.low is not None and gap.high is not None
    style = _style(result)
    unit = " points" if result.settings.outcome is None else ""
    if gap.low < 0 < gap.high:
        interval = f"{style(-gap.low)} lower to {style(gap.high)} higher"
    else:
        nearest, farthest = sorted([abs(gap.low), abs(gap.high)])
        interval = span(Estimate(gap.value, nearest, farthest), style)
    direction = "lower" if gap.value < 0 else "higher"
    level = f"{100 * result.settings.confidence:g}%"
    return f"{style(abs(gap.value))}{unit} {direction}{than} ({level} interval {interval})"


def _conclusion(result: Adjusted, effect: AdjustedEffect) -> str:
    gap, favorable = effect.adjusted, result.settings.favorable
    caution = " See the caution below." if effect.cautions else ""
    if effect.established:
        whose = ""
        if favorable is not None:
            is_better_off = ((gap.value or 0) > 0) == (favorable == "positive")
            whose = f", to the {'advantage' if is_better_off else 'disadvantage'} of {group_name(effect.group)}"
        return f"A gap remains that these factors do not explain{whose}.{caution}"
    if (gap.low or 0) > 0 or (gap.high or 0) < 0:
        return f"Among {len(result.effects)} comparisons, chance could account for this one.{caution}"
    return f"The data cannot tell whether a gap remains: it may be zero, or anywhere else in that interval.{caution}"


def _gaps(result: Adjusted) -> Table:
    style, is_decision = _style(result), result.settings.outcome is None
    rows = []
    for effect in result.effects:
        row = [group_name(effect.group), f"{effect.compared:,}"]
        row += [with_interval(effect.raw, style), with_interval(effect.adjusted, style)]
        if is_decision:
            row.append(with_interval(effect.odds_ratio, ratio))
        rows.append([*row, "" if effect.overlap is None else f"{effect.overlap:.0%}"])
    header = ["Group", "Compared", "Raw", "Adjusted", *(["Odds ratio"] if is_decision else []), "Overlap"]
    unit = ", in points" if is_decision else ""
    references = listing(dict.fromkeys(group_name(effect.reference) for effect in result.effects))
    caption = (
        f"Each group less its reference ({references}) in {_subject(result)}{unit}. Overlap is how much of the two "
        "groups' spread of factors is common to both."
    )
    return Table(header, rows, caption)


def _plot(result: Adjusted) -> Block:
    names, gaps = [], []
    for effect in result.effects:
        names += [f"{group_name(effect.group)}: raw", f"{group_name(effect.group)}: adjusted"]
        gaps += [effect.raw, effect.adjusted]
    title = "Gap from the reference"
    shares = None if result.settings.outcome is None else ()
    return interval_plot(names, {title: gaps}, "Gaps before and after the factors.", lines={title: 0}, shares=shares)


def _missing(result: Adjusted) -> list[Block]:
    rows = [
        [lack.factor, group_name(lack.group), "kept" if lack.kept else "left out", f"{lack.n:,}", percent(lack.share)]
        for lack in result.missing_factors
    ]
    text = (
        "People who lack a factor cannot be compared on it, so they are left out of the adjusted gap. If the "
        "decision-maker lacked it too, --keep-missing keeps them, with missing as a value of its own."
    )
    return [Table(["Factor", "Group", "They were", "Lacking it", "Share"], rows, labels=3), Text(text, "quiet")]


def _factors(result: Adjusted) -> Table:
    rows = [[form.attribute, form.factor, _form(form), f"{form.columns:,}"] for form in result.factors]
    return Table(["Attribute", "Factor", "Taken as", "Terms"], rows, labels=3)


def _form(form: FactorForm) -> str:
    if not form.cuts:
        return _FORMS[form.form]
    return f"{_FORMS[form.form]}, which steps above {listing((f'{cut:.6g}' for cut in form.cuts), 3)}"
