"""The layout of a search for a less discriminatory alternative."""

from collections.abc import Sequence
from typing import NamedTuple

from evenhand.errors import plural, quoted
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.mitigate.comparison import Candidate, Choice, Comparison
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import Point, Scatter
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import Style, notes, percent, points, provenance, ratio, span, with_interval

_MOST_NAMED = 12
"""The candidates that a plot's legend has room for."""
_MOST_RATIOS = 8


def _thousandths(value: float) -> str:
    return f"{value:z.3f}"


class _Measure(NamedTuple):
    """A figure of a `Candidate`, whose change is in the field of the same name with `_change`."""

    field: str
    title: str
    style: Style
    change_style: Style

    def of(self, candidate: Candidate) -> Estimate | None:
        found: Estimate | None = getattr(candidate, self.field)
        return found

    def change_of(self, candidate: Candidate) -> Estimate | None:
        found: Estimate | None = getattr(candidate, f"{self.field}_change", None)
        return found


_RATIO = _Measure("ratio", "Ratio", ratio, _thousandths)
_GAP = _Measure("difference", "Gap, points", points, points)
_AUC = _Measure("auc", "AUC", _thousandths, _thousandths)
_BAD_RATE = _Measure("bad_rate", "Bad rate", percent, points)
_COST = _Measure("cost", "Cost", _thousandths, _thousandths)
_ACCURACY = _Measure("accuracy", "Accuracy", percent, points)
_SELECTED = _Measure("selected", "Selected", percent, points)
_MEASURES = (_RATIO, _GAP, _AUC, _BAD_RATE, _COST)


def layout(result: Comparison) -> Document:
    """The choice, then everything that was tried, then who gains and loses."""
    fitted = [candidate for candidate in result.candidates[1:] if candidate.error is None]
    # The first release measured only accuracy and the gap.
    measures = _MEASURES if result.choice else (_ACCURACY, _GAP, _RATIO)
    favorable = result.settings.favorable
    blocks: list[Block] = []
    if result.choice:
        blocks.append(Section("The choice", _choice(result, result.choice)))
    if result.chosen:
        blocks.append(Section("Who gains and who loses", [_people_table(result.chosen, favorable)]))
    blocks.append(Section("Everything that was tried", _tried(result, fitted, measures)))
    if result.baselines:
        blocks.append(Section("What holding rows out costs", _held_out(result)))
    if fitted:
        changes = _changes_table(fitted, measures)
        blocks.append(Section("Each candidate's changes", [changes], folded=result.choice is not None))
        effects = _effects_table(fitted, favorable)
        blocks.append(Section("Each candidate's effect on each group", [effects], folded=result.choice is not None))
    return Document(
        "Alternatives compared", _summary(result), [*blocks, *notes(result), Only("page", [provenance(result)])]
    )


def _summary(result: Comparison) -> str:
    text = f"{plural(len(result.candidates), 'candidate')}, measured on {plural(result.test_rows, 'held-out row')}"
    if result.test_people is None:
        text += ". Each row was taken as a different person."
    else:
        text += f" of {plural(result.test_people, 'person', 'people')}."
    if result.settings.reference is not None:
        text += f" Gaps are from {group_name(result.settings.reference)}."
    if result.small_groups:
        text += f" Too small to be judged: {quoted(map(group_name, result.small_groups))}."
    return text


def _choice(result: Comparison, choice: Choice) -> list[Block]:
    baseline = result.candidates[0]
    chosen = result.chosen
    dropped = result.named(choice.best_dropped)
    shown = {"Model in use": baseline}
    if chosen:
        shown["Chosen"] = chosen
    if dropped:
        shown["Best dropped feature"] = dropped
    blocks: list[Block] = [_verdict(result, choice), _side_by_side(shown, result)]
    if chosen:
        changes = {"Chosen, less the model in use": chosen}
        if choice.against_dropped:
            changes["Chosen, less the best dropped feature"] = choice.against_dropped
        rows = [
            [one.title, *(_cell(one.change_of(c), one.change_style) for c in changes.values())] for one in _MEASURES
        ]
        blocks.append(Table(["Change", *changes], rows, "Paired on the same people. The bad rate's is in points."))
    rule = f"The rule, applied to {plural(result.choice_rows, 'other row')}: {choice.rule}"
    return [*blocks, Text(f"{rule} The held-out rows played no part in the choice.", "quiet")]


def _verdict(result: Comparison, choice: Choice) -> Text:
    chosen = result.chosen
    if choice.reason:
        return Text(f"Nothing is chosen. {choice.reason}", "inconclusive")
    if chosen is None:
        tried = plural(len(result.candidates) - 1, "alternative")
        return Text(f"Of {tried}, none meets the rule. That does not show that there is none.", "inconclusive")
    measure = _RATIO if result.settings.ranked_by == "ratio" else _GAP
    name, unit = ("ratio", "") if measure is _RATIO else ("gap", " points")
    before = _value(measure.of(result.candidates[0]), measure.style)
    after = _cell(measure.of(chosen), measure.style)
    text = f'Chosen: "{chosen.name}". It moves the {title_of(result.settings.constraint)} {name}'
    text += f" from {before} to {after}{unit}"
    change = chosen.auc_change
    if change is not None and change.value is not None:
        text += f", and AUC by {change.value:+z.3f} ({span(change, _thousandths)})"
    if dropped := result.named(choice.best_dropped):
        text += (
            f'. The best dropped feature, "{dropped.name}", gives {_value(measure.of(dropped), measure.style)}{unit}'
        )
    if choice.confirmed:
        return Text(f"{text}. The held-out rows confirm a narrower gap than that of the model in use.", "pass")
    return Text(f"{text}. The held-out rows do not confirm a narrower gap.", "inconclusive")


def _side_by_side(shown: dict[str, Candidate], result: Comparison) -> Table:
    candidates = list(shown.values())
    settings = result.settings
    names_the_ratio = _has_one_ratio(result)
    rows = []
    for effects in zip(*(candidate.groups for candidate in candidates), strict=True):
        group = effects[0].group
        if settings.reference is None or effects[0].ratio is None or None in group.values():
            continue
        name = f"{group_name(group)} to {group_name(settings.reference)}"
        ratios = [effect.ratio for effect in effects]
        if group in result.small_groups:
            name += " (not judged)"
        elif names_the_ratio:
            ratios = [candidate.ratio for candidate in candidates]  # The verdict gives this interval.
        rows.append([name, *(_cell(one, ratio) for one in ratios)])
    if len(rows) > _MOST_RATIOS:
        rows = []
    group_ratios = len(rows)
    for measure in _MEASURES:
        if measure is not _RATIO or not (names_the_ratio and group_ratios):
            rows.append([measure.title, *(_cell(measure.of(one), measure.style) for one in candidates)])
    rows += _share_rows(candidates, settings.favorable)
    good = settings.favorable or "positive"
    caption = (
        f"Ratio and gap are the worst in {title_of(settings.constraint)}. The bad rate is the share of {good} "
        f"decisions that the label goes against. Cost is per person, at {settings.false_positive_cost:g} for a false "
        f"positive and {settings.false_negative_cost:g} for a false negative."
    )
    if group_ratios:
        caption = f"Each group's ratio is of its rate of {good} decisions. {caption}"
    return Table(["Measure", *shown], rows, caption)


def _has_one_ratio(result: Comparison) -> bool:
    """Whether the worst ratio can only be that of one group's favourable rate to the reference's."""
    groups = [effect.group for effect in result.candidates[0].groups]
    judged = [group for group in groups if None not in group.values() and group not in result.small_groups]
    return len(judged) == 2 and result.settings.constraint == "demographic_parity" and bool(result.settings.favorable)


def _share_rows(candidates: Sequence[Candidate], favorable: str | None) -> list[list[str]]:
    """Who is selected, and who is favoured if those are the others."""
    selected = [_cell(one.selected, percent) for one in candidates]
    if favorable != "negative":
        return [[_SELECTED.title, *selected]]
    favoured = [_cell(_the_rest(one.selected), percent) for one in candidates]
    return [["Positive (unfavourable) decision", *selected], ["Negative (favourable) decision", *favoured]]


def _the_rest(share: Estimate | None) -> Estimate | None:
    if share is None:
        return None
    value, low, high = (None if end is None else 1 - end for end in (share.value, share.high, share.low))
    return Estimate(value, low, high, share.reason)


def _people_table(chosen: Candidate, favorable: str | None) -> Table:
    rows = []
    for effect in chosen.groups[:PAGE_ROWS]:
        counts = [f"{count:,}" for count in (effect.people, effect.gained, effect.lost)]
        rows.append([group_name(effect.group), *counts, _cell(effect.rate, percent), _cell(effect.rate_change)])
    header = ["Group", "People", "Gain", "Lose", "New rate", "Change, points"]
    caption = f"The held-out people who gain or lose the {favorable or 'positive'} decision under the chosen model."
    return Table(header, rows, caption)


def _tried(result: Comparison, fitted: Sequence[Candidate], measures: Sequence[_Measure]) -> list[Block]:
    baseline = result.candidates[0]
    shown = [*measures, _SELECTED] if result.choice else measures
    header = ["Candidate", "Uses the attribute", *(measure.title for measure in shown)]
    rows = []
    for one in (baseline, *fitted):
        rows.append([one.name, one.attribute_use, *(_value(measure.of(one), measure.style) for measure in shown)])
    if result.choice:
        header.insert(2, "Outcome")
        for row, candidate in zip(rows, (baseline, *fitted), strict=True):
            row.insert(2, _outcome(candidate, result))
    failures = [
        f"{candidate.name}: {candidate.error}" for candidate in result.candidates if candidate.error is not None
    ]
    caption = (
        f"{plural(len(result.candidates) - 1, 'alternative')} tried, of which {len(failures):,} could not be fitted. "
        "Figures are from the held-out rows: picking another by them flatters it."
    )
    if result.choice and result.settings.favorable == "negative":
        caption += " Those selected get the positive decision, which is the unfavourable one."
    blocks: list[Block] = [
        _trade_off_plot([baseline, *fitted], result),
        Table(header, rows, caption, labels=len(header) - len(shown)),
    ]
    return [*blocks, Text("Tried, but not fitted:"), Items(failures)] if failures else blocks


def _outcome(candidate: Candidate, result: Comparison) -> str:
    if candidate is result.candidates[0]:
        return "in use"
    if candidate is result.chosen:
        return "CHOSEN"
    return (candidate.standing and candidate.standing.passed_over) or "eligible"


def _held_out(result: Comparison) -> list[Block]:
    trained = result.rows - result.choice_rows - result.test_rows
    text = (
        f"The baseline and every candidate were given {plural(trained, 'row')}. Here the baseline has the choosing "
        "rows too"
    )
    text += ", and then as few as a certified method may train on." if len(result.baselines) > 1 else "."
    return [Text(text), _changes_table(result.baselines, _MEASURES)]


def _trade_off_plot(candidates: Sequence[Candidate], result: Comparison) -> Scatter:
    quality = _BAD_RATE if result.choice else _ACCURACY
    foremost = {candidates[0].name}
    if result.choice:
        foremost |= {name for name in (result.choice.name, result.choice.best_dropped) if name is not None}

    chosen = result.choice.name if result.choice else None
    undefined = Estimate(None)
    drawn = [
        Point(
            candidate.name,
            candidate.difference or undefined,
            quality.of(candidate) or undefined,
            marked="chosen" if candidate.name == chosen else "",
            muted=len(candidates) > _MOST_NAMED and candidate.name not in foremost,
        )
        for candidate in candidates
    ]
    caption = f"{'Down' if result.choice else 'Up'} and to the left is better. Bars are each candidate's own intervals."
    if len(candidates) > _MOST_NAMED:
        caption += " Grey dots are the other candidates."
    return Scatter(drawn, caption, f"Gap in {title_of(result.settings.constraint)}", quality.title, x_unit="points")


def _cell(estimate: Estimate | None, style: Style = points) -> str:
    return "" if estimate is None else with_interval(estimate, style)


def _value(estimate: Estimate | None, style: Style) -> str:
    if estimate is None:
        return ""
    return "undefined" if estimate.value is None else style(estimate.value)


def _changes_table(candidates: Sequence[Candidate], measures: Sequence[_Measure]) -> Table:
    measures = [measure for measure in measures if any(measure.change_of(one) for one in candidates)]
    rows = [[one.name, *(_cell(each.change_of(one), each.change_style) for each in measures)] for one in candidates]
    caption = "Changes from the baseline, paired on the same people. Those of a rate are in points."
    return Table(["Candidate", *(measure.title for measure in measures)], rows, caption)


def _effects_table(fitted: Sequence[Candidate], favorable: str | None) -> Table:
    rows = []
    for candidate in fitted:
        for place, effect in enumerate(candidate.groups):
            name = candidate.name if place == 0 else ""
            counts = ["" if count is None else f"{count:,}" for count in (effect.gained, effect.lost)]
            rows.append(
                [name, group_name(effect.group), *counts, _cell(effect.rate_change), _cell(effect.accuracy_change)]
            )
    rate = "Favourable rate" if favorable else "Selection rate"
    header = ["Candidate", "Group", "Gain", "Lose", rate, "Accuracy"]
    return Table(header, rows[:PAGE_ROWS], "Changes from the baseline, in people and in points.", labels=2)
