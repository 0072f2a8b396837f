"""The layout of an audit whose groups are known only as probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.assess.auditing.breakdown import headline_metrics
from evenhand.assess.auditing.inferred import InferredRate
from evenhand.errors import listing
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Items, Section, Table, Text
from evenhand.report.charts import DotPanel, Dots
from evenhand.report.phrasing import capital, points, ratio, with_interval

if TYPE_CHECKING:
    from evenhand.assess.auditing.result import Audit

_FOUR_FIFTHS = {
    "fail": "both estimators put the ratio below 0.80",
    "inconclusive": "the evidence is inconclusive",
    "pass": "both estimators put the ratio at 0.80 or more",
}


def figure_cells(rate: Estimate, gap: Estimate | None, relative: Estimate | None) -> list[str]:
    """A rate, its gap and its ratio. The reference, which has no ratio, has only the first."""
    if gap is None or relative is None:
        return [with_interval(rate), "", ""]
    return [with_interval(rate), with_interval(gap, points), with_interval(relative, ratio)]


def inferred_findings(result: "Audit") -> Section:
    """The gaps that both estimators show, the four-fifths rule, and what neither can promise."""
    reference = result.inferred[0].reference
    blocks: list[Block] = []
    if not any(finding.established for finding in result.findings):
        blocks.append(
            Text(f"No gap from {reference} is established by both estimators. That does not show that there is none.")
        )
    if result.findings:
        blocks.append(Items([finding.text for finding in result.findings], numbered=True))
    against = reference if result.reference else "the highest rate"
    for outcome, words in _FOUR_FIFTHS.items():
        if names := [rate.name for rate in result.inferred if rate.four_fifths == outcome]:
            blocks.append(Text(f"Four-fifths rule against {against}: {words} for {listing(names, 13)}.", outcome))
    blocks += [Text(sentence) for rate in result.inferred if (sentence := _disagreement(rate))]
    return Section("Findings", [*blocks, Text(NEITHER_NEED_BE_RIGHT)])


def _disagreement(rate: InferredRate) -> str | None:
    """Where one estimator alone is sure of a ratio under four-fifths, which more data would not settle."""
    weighted, regression = rate.weighted_ratio, rate.regression_ratio
    if rate.four_fifths != "inconclusive" or weighted is None or regression is None:
        return None
    is_under = [found.high is not None and found.high < FOUR_FIFTHS for found in (weighted, regression)]
    if sum(is_under) != 1:
        return None
    return (
        f"The estimators disagree on {rate.name}: its ratio to {rate.reference} is {with_interval(weighted, ratio)} by "
        f"weighting, and {with_interval(regression, ratio)} by regression. By one of them it is under 0.80."
    )


def inferred_sections(result: "Audit") -> list[Block]:
    """A table for each rate. Those that no criterion compares are folded."""
    by_metric: dict[str, list[InferredRate]] = {}
    for rate in result.inferred:
        by_metric.setdefault(rate.metric, []).append(rate)
    leading = headline_metrics(list(by_metric))
    sections: list[Block] = []
    for metric in dict.fromkeys([*leading, *by_metric]):
        blocks: list[Block] = [inferred_table(result, by_metric[metric])]
        if metric == leading[0]:
            blocks.append(_plot(by_metric[metric]))
        sections.append(Section(capital(title_of(metric)), blocks, folded=metric not in leading))
    return sections


def inferred_table(result: "Audit", rates: Sequence[InferredRate]) -> Table:
    """One metric of every group, with a row for each estimator."""
    rows = []
    for rate in rates:
        weighted = figure_cells(rate.weighted_rate, rate.weighted_gap, rate.weighted_ratio)
        regression = figure_cells(rate.regression_rate, rate.regression_gap, rate.regression_ratio)
        rows += [[rate.name, "weighted", f"{rate.n:,.0f}", *weighted], [rate.name, "regression", "", *regression]]
    reasons = [rate.weighted_rate.reason for rate in rates]
    header = ["Group", "Estimator", "Rows" if result.settings.id else "People", "Rate", "Gap", "Ratio"]
    sentences = [
        f"The rate is {result.definitions[rates[0].metric].meaning}.",
        f"Sizes are expected ones. Gaps are in points from {rates[0].reference}, and ratios are to it.",
        *dict.fromkeys(filter(None, reasons)),
    ]
    return Table(header, rows, " ".join(sentences), labels=2)


def _plot(rates: Sequence[InferredRate]) -> Dots:
    estimates = [one for rate in rates for one in (rate.weighted_rate, rate.regression_rate)]
    names = [f"{rate.name}, {estimator}" for rate in rates for estimator in ("weighted", "regression")]
    caption = f"The {title_of(rates[0].metric)} of each group by both estimators, with its interval."
    return Dots(names, [DotPanel(capital(title_of(rates[0].metric)), estimates)], caption)
