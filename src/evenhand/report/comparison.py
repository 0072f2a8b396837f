"""The layout of a search for a less discriminatory alternative."""

from collections.abc import Sequence
from typing import NamedTuple

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.mitigate.comparison import Candidate, Choice, Comparison
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import Point, Scatter
from evenhand.report.comparison_opening import good_rate, opening, terms
from evenhand.report.data_notes import plain_notes
from evenhand.report.phrasing import Style, capital, percent, points, provenance, ratio, with_interval
from evenhand.report.vocabulary import Vocabulary

_MOST_NAMED = 12
"""The candidates that a plot's legend has room for."""
_ROWS_ARE_PEOPLE = "Each row was taken as a different person."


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
_COST = _Measure("cost", "Cost per person", _thousandths, _thousandths)
_ACCURACY = _Measure("accuracy", "Accuracy", percent, points)
_MEASURES = (_RATIO, _GAP, _ACCURACY, _AUC, _BAD_RATE, _COST)
_FIRST_MEASURES = (_ACCURACY, _GAP, _RATIO)
"""All that the first release measured."""


def layout(result: Comparison) -> Document:
    """The choice, then everything that was tried, then who gains and loses."""
    fitted = [candidate for candidate in result.candidates[1:] if candidate.error is None]
    measures = _MEASURES if result.choice else _FIRST_MEASURES
    words = Vocabulary.of(result)
    blocks: list[Block] = []
    if result.choice:
        blocks.append(Section("The choice", _choice(result, result.choice)))
    if result.chosen:
        blocks.append(Section("Who gains and who loses", [_people_table(result.chosen, result, words)]))
    blocks.append(Section("Everything that was tried", _tried(result, fitted)))
    if result.baselines:
        blocks.append(Section("What holding rows out costs", _held_out(result), folded=True))
    if fitted:
        changes = _changes_table(fitted, measures)
        blocks.append(Section("Each candidate's changes", [changes], folded=result.choice is not None))
        effects = _effects_table(fitted, result, words)
        blocks.append(Section("Each candidate's effect on each group", [effects], folded=result.choice is not None))
    return Document(
        "Alternatives compared",
        _summary(result, words),
        [*blocks, *plain_notes(result), Only("page", [provenance(result)])],
        reading=_reading(result),
        opening=[*opening(result), Only("terminal", _features(result))],
        terms=terms(result),
    )


def _summary(result: Comparison, words: Vocabulary) -> str:
    tried = plural(len(result.candidates) - 1, "alternative")
    text = f"The baseline and {tried}, measured on {plural(result.test_rows, 'held-out row')}"
    text += "." if result.test_people is None else f" of {words.count(result.test_people)}."
    if result.settings.reference is not None:
        text += f" Gaps are from {words.group(result.settings.reference)}."
    return text


def _reading(result: Comparison) -> list[str]:
    """A search that read a file has already said whether rows are people."""
    lines = list(result.reading.text) if result.reading else []
    if result.test_people is None and result.input.files is None:
        lines.append(_ROWS_ARE_PEOPLE)
    return lines


def _choice(result: Comparison, choice: Choice) -> list[Block]:
    baseline = result.candidates[0]
    chosen = result.chosen
    dropped = result.named(choice.best_dropped)
    shown = {"Baseline": baseline}
    if chosen:
        shown["Chosen"] = chosen
    if dropped:
        shown["Best dropped feature"] = dropped
    blocks: list[Block] = [_side_by_side(shown, result)]
    if chosen:
        changes = {"Chosen, less the baseline": chosen}
        if choice.at_same_share:
            changes["At equal shares"] = choice.at_same_share
        if choice.against_dropped:
            changes["Chosen, less the best dropped feature"] = choice.against_dropped
        rows = [
            [one.title, *(_cell(one.change_of(c), one.change_style) for c in changes.values())] for one in _MEASURES
        ]
        caption = "Paired on the same people. Changes in accuracy and the bad rate are in points."
        if choice.at_same_share:
            caption += (
                " A cut-off misses its share by chance, which moves these figures too. At equal shares, the baseline's "
                "is moved to select as many of the people in each figure as the chosen model does."
            )
        blocks.append(Table(["Change", *changes], rows, caption))
    rule = f"The rule, applied to {plural(result.choice_rows, 'other row')}: {choice.rule}"
    return [*blocks, Text(f"{rule} The held-out rows played no part in the choice.", "quiet")]


def _side_by_side(shown: dict[str, Candidate], result: Comparison) -> Table:
    candidates = list(shown.values())
    settings = result.settings
    words = Vocabulary.of(result)
    names_the_ratio = _has_one_ratio(result)
    rows = []
    for effects in zip(*(candidate.groups for candidate in candidates), strict=True):
        group = effects[0].group
        if settings.reference is None or effects[0].ratio is None or None in group.values():
            continue
        name = f"{words.group(group)} to {words.group(settings.reference)}"
        ratios = [effect.ratio for effect in effects]
        if group in result.small_groups:
            name += " (not judged)"
        elif names_the_ratio:
            ratios = [candidate.ratio for candidate in candidates]  # The verdict gives this interval.
        rows.append([name, *(_cell(one, ratio) for one in ratios)])
    group_ratios = len(rows)
    for measure in _MEASURES:
        if measure is not _RATIO or not (names_the_ratio and group_ratios):
            rows.append([measure.title, *(_cell(measure.of(one), measure.style) for one in candidates)])
    metric = good_rate(result)
    rows.append([words.heading(metric), *(_cell(_good_share(one, result), percent) for one in candidates)])
    if settings.favorable == "negative":  # The rule and `top` speak of the share that is selected.
        rows.append([words.heading("selection_rate"), *(_cell(one.selected, percent) for one in candidates)])
    caption = f"Ratio and gap are the worst in {title_of(settings.constraint)}."
    if group_ratios:
        caption = f"Each group's ratio is of its {words.name(metric)}. {caption}"
    return Table(["Measure", *shown], rows, caption)


def _has_one_ratio(result: Comparison) -> bool:
    """Whether the worst ratio can only be that of one group's favourable rate to the reference's."""
    groups = [effect.group for effect in result.candidates[0].groups]
    judged = [group for group in groups if None not in group.values() and group not in result.small_groups]
    return len(judged) == 2 and result.settings.constraint == "demographic_parity" and bool(result.settings.favorable)


def _good_share(candidate: Candidate, result: Comparison) -> Estimate | None:
    """The share that gets the favourable decision, or else the positive one."""
    return _the_rest(candidate.selected) if result.settings.favorable == "negative" else candidate.selected


def _the_rest(share: Estimate | None) -> Estimate | None:
    if share is None:
        return None
    value, low, high = (None if end is None else 1 - end for end in (share.value, share.high, share.low))
    return Estimate(value, low, high, share.reason)


def _people_table(chosen: Candidate, result: Comparison, words: Vocabulary) -> Table:
    rows = []
    for effect in chosen.groups:
        counts = [f"{count:,}" for count in (effect.people, effect.gained, effect.lost)]
        rows.append([words.group(effect.group), *counts, _cell(effect.rate, percent), _cell(effect.rate_change)])
    header = ["Group", capital(words.people), "Gain", "Lose", "Share, chosen", "Change, points"]
    caption = (
        f"Who, in the held-out rows, gains or loses being {words.event(good_rate(result))} under the chosen model."
    )
    return Table(header, rows, caption)


def _tried(result: Comparison, fitted: Sequence[Candidate]) -> list[Block]:
    failures = [f"{one.name}: {one.error}" for one in result.candidates if one.error is not None]
    blocks: list[Block] = [_trade_off_plot([result.candidates[0], *fitted], result), candidates_table(result)]
    if result.path_gap:
        text = (
            f'The limits of "constrained" are shares of {points(result.path_gap)} points, the baseline\'s gap on '
            "the rows that were not held out."
        )
        blocks.append(Text(text, "quiet"))
    return [*blocks, Text("Tried, but not fitted:"), Items(failures)] if failures else blocks


def candidates_table(result: Comparison, proposal: str | None = None) -> Table:
    """Every candidate that was fitted. `proposal` names the one that a model under review was built as."""
    measures = _MEASURES if result.choice else _FIRST_MEASURES
    titles = [measure.title for measure in measures]
    rows = []
    fitted = [candidate for candidate in result.candidates if candidate.error is None]
    for one in fitted:
        outcome = _outcome(one, result) + (", and the proposal's method" if one.name == proposal else "")
        figures = [_value(measure.of(one), measure.style) for measure in measures]
        if result.choice:
            figures.append(_value(_good_share(one, result), percent))
        rows.append([one.name, outcome, one.attribute_use, *figures])
    if result.choice:
        titles.append(Vocabulary.of(result).heading(good_rate(result)))
    caption = (
        f"{plural(len(result.candidates) - 1, 'alternative')} tried, of which {len(result.candidates) - len(fitted):,} "
        "could not be fitted. Figures are from the held-out rows, and the choice was made on others. So another may "
        "look better here, and picking it by these figures flatters it."
    )
    return Table(["Candidate", "Outcome", "Uses the attribute", *titles], rows, caption, labels=3)


def _outcome(candidate: Candidate, result: Comparison) -> str:
    if candidate is result.candidates[0]:
        return "for comparison"
    if candidate is result.chosen:
        return "CHOSEN"
    passed_over = candidate.standing and candidate.standing.passed_over
    return f"not chosen: {passed_over}" if passed_over else "not chosen"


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
    return with_interval(estimate) if estimate.value is None else style(estimate.value)


def _changes_table(candidates: Sequence[Candidate], measures: Sequence[_Measure]) -> Table:
    measures = [measure for measure in measures if any(measure.change_of(one) for one in candidates)]
    rows = [[one.name, *(_cell(each.change_of(one), each.change_style) for each in measures)] for one in candidates]
    caption = "Changes from the baseline, paired on the same people. Those of a rate are in points."
    return Table(["Candidate", *(measure.title for measure in measures)], rows, caption)


def _effects_table(fitted: Sequence[Candidate], result: Comparison, words: Vocabulary) -> Table:
    rows = []
    for candidate in fitted:
        for effect in candidate.groups:
            counts = ["" if count is None else f"{count:,}" for count in (effect.gained, effect.lost)]
            changes = [_cell(effect.rate_change), _cell(effect.accuracy_change)]
            rows.append([candidate.name, words.group(effect.group), *counts, *changes])
    header = ["Candidate", "Group", "Gain", "Lose", words.heading(good_rate(result)), "Accuracy"]
    return Table(header, rows, "Changes from the baseline, in people and in points.", labels=2)


def _features(result: Comparison) -> list[Block]:
    """Whoever ran the search must see at once which columns it trained on."""
    lines = result.reading.text if result.reading else ()
    return [Text(line) for line in lines if line.startswith("The features are")]
