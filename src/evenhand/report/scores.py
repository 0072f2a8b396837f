"""The part of an audit's report that concerns scores."""

from collections.abc import Sequence

from evenhand.assess.auditing.score_results import ScoreBand, ScoreSummary, StandardizedDifference, ThresholdStep
from evenhand.metrics.catalogue import title_of
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.charts import CurvePanel, Curves, Mark, Series
from evenhand.report.groups import PAGE_ROWS, TERMINAL_ROWS
from evenhand.report.phrasing import capital, number, p_value, points, ratio, row_name, with_interval

_MOST_LINES = 6


def score_blocks(scores: ScoreSummary, threshold: float | None) -> list[Block]:
    """Sentences on calibration, then the curves."""
    page: list[Block] = []
    if scores.bands is not None:
        page.append(_reliability(scores.bands, scores.outcomes_among, probabilities=scores.probabilities))
        among = f", among {scores.outcomes_among}" if scores.outcomes_among else ""
        page.append(Section(f"Outcome rate by band of score{among}", [_band_table(scores.bands)], folded=True))
    if scores.thresholds:
        page.append(_thresholds(scores.thresholds, threshold))
        if "favorable_rate" in scores.thresholds[0].gaps:
            page.append(
                Section("The favourable rate at each threshold", [_sweep_table(scores.thresholds)], folded=True)
            )
    binning = f"Scores are counted in bins of {scores.bin_width:g}."
    if scores.auc_binning_error:
        binning += f" That moves an AUC by at most {scores.auc_binning_error:.2g}, which its interval includes."
    blocks: list[Block] = [Text(" ".join(_sentences(scores)))]
    if scores.standardized_differences:
        blocks.append(Only("terminal", [_standardized_table(scores.standardized_differences, TERMINAL_ROWS)]))
        page.insert(0, _standardized_table(scores.standardized_differences, PAGE_ROWS))
    return [*blocks, Only("page", [*page, Text(binning, "quiet")])]


def _standardized_table(differences: Sequence[StandardizedDifference], most: int) -> Table:
    rows = [[row_name(one.group), with_interval(one.difference, number)] for one in differences[:most]]
    caption = f"Each group's mean score minus that of {row_name(differences[0].reference)}, in standard deviations."
    if len(differences) > most:
        caption += f" The first {most} of {len(differences):,} groups; the JSON has them all."
    return Table(["Group", "Standardized mean difference"], rows, caption)


def _sentences(scores: ScoreSummary) -> list[str]:
    difference = with_interval(scores.standardized_mean_difference, number)
    sentences = [f"The largest standardized mean difference in score between any two groups is {difference}."]
    if scores.outcomes_among:
        sentences.append(f"Labels depend on the decision, so outcomes are compared among {scores.outcomes_among} only.")
    same = scores.same_outcomes_p_value
    if isinstance(same, float):
        verdict = "differ in outcome" if same < 0.05 else "show no clear difference in outcome"
        sentences.append(f"At equal scores, the groups {verdict} (p {_is(same)}).")
    test = scores.calibration_test
    if test is not None and test.p_value is not None:
        verdict = "do not match" if test.p_value < 0.05 else "show no clear departure from"
        sentences.append(
            f"Within groups, outcomes {verdict} the probabilities that the scores claim (p {_is(test.p_value)})."
        )
    return sentences


def _is(p: float) -> str:
    return p_value(p) if p < 0.001 else f"= {p_value(p)}"


def _largest(bands: Sequence[ScoreBand]) -> list[int]:
    sizes = [sum(band.groups[i].n for band in bands) for i in range(len(bands[0].groups))]
    return sorted(sorted(range(len(sizes)), key=lambda i: -sizes[i])[:_MOST_LINES])


def _reliability(bands: Sequence[ScoreBand], among: str | None, *, probabilities: bool) -> Curves:
    shown = _largest(bands)

    panels = [
        CurvePanel(
            row_name(bands[0].groups[i].group),
            [_outcomes_by_score(bands, j, muted=j != i) for j in shown],
            diagonal=probabilities,
        )
        for i in shown
    ]
    some = f" These are the {len(shown)} largest groups." if len(shown) < len(bands[0].groups) else ""
    diagonal = " On the dashed line, scores are calibrated." if probabilities else ""
    whose = f"among {among} of each group" if among else "in each group"
    caption = f"What a score means {whose}, with its interval; the other groups are in grey.{diagonal}{some}"
    return Curves(panels, caption, "Score", "Outcome rate")


def _outcomes_by_score(bands: Sequence[ScoreBand], group: int, *, muted: bool) -> Series:
    cells = [band.groups[group] for band in bands if band.groups[group].mean_score is not None]
    name = row_name(bands[0].groups[group].group)
    return Series(name, [cell.mean_score or 0.0 for cell in cells], [cell.outcome_rate for cell in cells], muted)


def _band_table(bands: Sequence[ScoreBand]) -> Table:
    shown = _largest(bands)
    rows = [
        [
            f"{band.from_:g} or over" if band.below is None else f"{band.from_:g} to under {band.below:g}",
            *(with_interval(band.groups[i].outcome_rate) for i in shown),
            with_interval(band.difference, points),
        ]
        for band in bands
    ]
    return Table(["Score", *(row_name(bands[0].groups[i].group) for i in shown), "Gap, points"], rows)


def _sweep_table(sweep: Sequence[ThresholdStep]) -> Table:
    rows = []
    for step in sweep:
        gap = step.gaps["favorable_rate"]
        rows.append([f"{step.threshold:g}", with_interval(gap.difference, points), with_interval(gap.ratio, ratio)])
    return Table(["Threshold", "Gap, points", "Ratio"], rows)


def _thresholds(sweep: Sequence[ThresholdStep], threshold: float | None) -> Curves:
    names = list(sweep[0].gaps)
    if "favorable_rate" in names:
        names.remove("selection_rate")  # It has the same gap.
    thresholds = [step.threshold for step in sweep]
    marks = [] if threshold is None else [Mark(threshold, "The present threshold")]
    panels = []
    for name in names:
        gaps = Series("", thresholds, [step.gaps[name].difference for step in sweep])
        panels.append(CurvePanel(capital(title_of(name)), [gaps], "points", marks=marks))
    caption = "How each gap would move with the threshold, with its interval at each one."
    return Curves(panels, caption, "Threshold", "Gap")
