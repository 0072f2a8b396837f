"""The part of an audit's report that concerns scores."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.assess.auditing.score_results import ScoreBand, ScoreSummary, StandardizedDifference, ThresholdStep
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.charts import CurvePanel, Curves, Mark, Series
from evenhand.report.groups import TERMINAL_ROWS
from evenhand.report.phrasing import capital, number, p_value, points, ratio, with_interval
from evenhand.report.vocabulary import Vocabulary

_MOST_LINES = 6


def score_blocks(scores: ScoreSummary, threshold: float | None, words: Vocabulary) -> list[Block]:
    """Sentences on calibration, then the curves."""
    page: list[Block] = []
    if scores.bands and scores.bands[0].groups:
        page.append(_reliability(scores.bands, scores.outcomes_among, words, probabilities=scores.probabilities))
        among = f", among {scores.outcomes_among}" if scores.outcomes_among else ""
        page.append(
            Section(
                f"The {words.name('base_rate')} by band of score{among}",
                [_band_table(scores.bands, words)],
                folded=True,
            )
        )
    if scores.thresholds:
        page.append(_thresholds(scores.thresholds, threshold, words))
        if "favorable_rate" in scores.thresholds[0].gaps:
            page.append(
                Section(
                    "The gap in favourable decisions at each threshold", [_sweep_table(scores.thresholds)], folded=True
                )
            )
    binning = f"Scores are counted in bins of {scores.bin_width:g}."
    if scores.auc_binning_error:
        binning += f" That moves an AUC by at most {scores.auc_binning_error:.2g}, which its interval includes."
    blocks: list[Block] = [Text(" ".join(_sentences(scores)))]
    if scores.standardized_differences:
        blocks.append(Only("terminal", [_standardized_table(scores.standardized_differences, TERMINAL_ROWS, words)]))
        page.insert(
            0, _standardized_table(scores.standardized_differences, len(scores.standardized_differences), words)
        )
    return [*blocks, Only("page", [Section("Scores in detail", [*page, Text(binning, "quiet")], folded=True)])]


def at_any_threshold(words: Vocabulary) -> Vocabulary:
    """The words for a decision may name the present threshold, so other thresholds take neutral ones."""
    return replace(words, decision=Vocabulary.decision, no_decision=Vocabulary.no_decision)


def _standardized_table(differences: Sequence[StandardizedDifference], most: int, words: Vocabulary) -> Table:
    rows = [[words.row(one.group), with_interval(one.difference, number)] for one in differences[:most]]
    caption = f"Each group's mean score minus that of {words.row(differences[0].reference)}, in standard deviations."
    if len(differences) > most:
        caption += f" The first {most} of {len(differences):,} groups."
    return Table(["Group", "Standardized mean difference"], rows, caption)


def _sentences(scores: ScoreSummary) -> list[str]:
    difference = with_interval(scores.standardized_mean_difference, number)
    sentences = [f"The largest standardized mean difference in score between any two groups is {difference}."]
    if scores.outcomes_among:
        sentences.append(f"Labels depend on the decision, so outcomes are compared among {scores.outcomes_among} only.")
    same = scores.same_outcomes_p_value
    if isinstance(same, float):
        verdict = "differ in outcome" if same < 0.05 else "show no clear difference in outcome"
        sentences.append(f"At equal scores, the groups {verdict} (p-value {_is(same)}).")
    test = scores.calibration_test
    if test is not None and test.p_value is not None:
        verdict = "do not match" if test.p_value < 0.05 else "show no clear departure from"
        sentences.append(
            f"Within groups, outcomes {verdict} the probabilities that the scores claim (p-value {_is(test.p_value)})."
        )
    return sentences


def _is(p: float) -> str:
    return p_value(p) if p < 0.001 else f"= {p_value(p)}"


def _largest(bands: Sequence[ScoreBand]) -> list[int]:
    sizes = [sum(band.groups[i].n for band in bands) for i in range(len(bands[0].groups))]
    return sorted(sorted(range(len(sizes)), key=lambda i: -sizes[i])[:_MOST_LINES])


def _reliability(bands: Sequence[ScoreBand], among: str | None, words: Vocabulary, *, probabilities: bool) -> Curves:
    shown = _largest(bands)

    panels = [
        CurvePanel(
            words.row(bands[0].groups[i].group),
            [_outcomes_by_score(bands, j, words, muted=j != i) for j in shown],
            diagonal=probabilities,
        )
        for i in shown
    ]
    some = f" These are the {len(shown)} largest groups." if len(shown) < len(bands[0].groups) else ""
    diagonal = " On the dashed line, scores are calibrated." if probabilities else ""
    whose = f"among {among} of each group" if among else "in each group"
    caption = f"What a score means {whose}, with its interval; the other groups are in grey.{diagonal}{some}"
    return Curves(panels, caption, "Score", capital(words.outcome))


def _outcomes_by_score(bands: Sequence[ScoreBand], group: int, words: Vocabulary, *, muted: bool) -> Series:
    cells = [band.groups[group] for band in bands if band.groups[group].mean_score is not None]
    name = words.row(bands[0].groups[group].group)
    return Series(name, [cell.mean_score or 0.0 for cell in cells], [cell.outcome_rate for cell in cells], muted)


def _band_table(bands: Sequence[ScoreBand], words: Vocabulary) -> Table:
    shown = _largest(bands)
    rows = [
        [
            f"{band.from_:g} or over" if band.below is None else f"{band.from_:g} to under {band.below:g}",
            *(with_interval(band.groups[i].outcome_rate) for i in shown),
            with_interval(band.difference, points),
        ]
        for band in bands
    ]
    is_everyone = len(shown) == len(bands[0].groups)
    caption = "" if is_everyone else f"These are the {len(shown)} largest groups. The gap is over all of them."
    return Table(["Score", *(words.row(bands[0].groups[i].group) for i in shown), "Gap, points"], rows, caption)


def _sweep_table(sweep: Sequence[ThresholdStep]) -> Table:
    rows = []
    for step in sweep:
        gap = step.gaps["favorable_rate"]
        rows.append([f"{step.threshold:g}", with_interval(gap.difference, points), with_interval(gap.ratio, ratio)])
    return Table(["Threshold", "Gap, points", "Ratio"], rows)


def _thresholds(sweep: Sequence[ThresholdStep], threshold: float | None, words: Vocabulary) -> Curves:
    names = list(sweep[0].gaps)
    if "favorable_rate" in names:
        names.remove("selection_rate")  # It has the same gap.
    thresholds = [step.threshold for step in sweep]
    marks = [] if threshold is None else [Mark(threshold, "The present threshold")]
    panels = []
    for name in names:
        gaps = Series("", thresholds, [step.gaps[name].difference for step in sweep])
        panels.append(CurvePanel(at_any_threshold(words).heading(name), [gaps], "points", marks=marks))
    caption = "How each gap would move with the threshold, with its interval at each one."
    return Curves(panels, caption, "Threshold", "Gap")
