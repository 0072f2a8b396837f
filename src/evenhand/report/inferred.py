"""The layout of an audit whose groups are known only as probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.assess.auditing.breakdown import headline_metrics
from evenhand.assess.auditing.findings import Finding as AuditFinding
from evenhand.assess.auditing.inferred import InferredRate
from evenhand.data.columns import PROBABILITIES
from evenhand.errors import listing
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.parts import Estimate
from evenhand.report.audit_cards import COULD_BE_CHANCE
from evenhand.report.blocks import Banner, Block, Finding, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots
from evenhand.report.phrasing import UNDEFINED, capital, percent, points, ratio, with_interval
from evenhand.report.short_groups import every_group, is_under
from evenhand.report.unknown_groups import qualified
from evenhand.report.vocabulary import Vocabulary

if TYPE_CHECKING:
    from evenhand.assess.auditing.result import Audit
    from evenhand.govern.membership import InferredGroup

ESTIMATORS = (
    Term("Estimator", "A way to work out a group's rate when only each person's probability of being in it is known."),
    Term("Weighting", "An estimator that counts each person towards every group, by their probability of being in it."),
    Term("Regression", "An estimator that reads a group's rate from how decisions change with those probabilities."),
)
_MOST_CARDS = 3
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


def under_by_either(
    groups: "Sequence[InferredRate | InferredGroup]", words: Vocabulary, share: str, *, has_reference: bool
) -> list[str]:
    """The rule's own answer: the groups that either estimator puts under four-fifths, with both their ratios."""

    def ratios(rates: Sequence[Estimate]) -> list[float | None]:
        rivals = [
            rate for rate, one in zip(rates, groups, strict=True) if not has_reference or one.name == one.reference
        ]
        base = max((rate.value or 0 for rate in rivals), default=0)
        return [None if rate.value is None or base <= 0 else rate.value / base for rate in rates]

    weighted = ratios([group.weighted_rate for group in groups])
    regression = ratios([group.regression_rate for group in groups])
    under = []
    for group, *both in zip(groups, weighted, regression, strict=True):
        if any(map(is_under, both)):
            first, second = (UNDEFINED if value is None else ratio(value) for value in both)
            under.append(f"{words.column(group.name)} ({first} by weighting, {second} by regression)")
    if not under:
        return []
    against = f"that for {words.column(groups[0].reference)}" if has_reference else "the highest rate"
    return [f"For the inferred {every_group(under)}, {share} is under four-fifths of {against} by one or both."]


def inferred_opening(result: "Audit", words: Vocabulary) -> list[Block]:
    """The gaps that both estimators show, the four-fifths rule, and what neither can promise."""
    reference = words.column(result.inferred[0].reference)
    against = reference if result.reference else "the highest rate"
    favoured = [rate for rate in result.inferred if rate.metric == "favorable_rate"]
    conditions = under_by_either(favoured, words, f"the share {words.favoured}", has_reference=bool(result.reference))
    for outcome, evidence in _FOUR_FIFTHS.items():
        if names := [words.column(rate.name) for rate in result.inferred if rate.four_fifths == outcome]:
            conditions.append(f"Four-fifths rule against {against}: {evidence} for {listing(names, 13)}.")
    conditions += [sentence for rate in result.inferred if (sentence := _disagreement(rate, words))]

    rates = {(rate.name, rate.metric): rate for rate in result.inferred}
    leads: dict[str, AuditFinding] = {}
    for finding in sorted(result.findings, key=lambda finding: not finding.established):
        (group,) = (group for group in finding.groups if group != finding.reference)
        leads.setdefault(str(group[PROBABILITIES]), finding)
    if clear := [words.column(name) for name, finding in leads.items() if finding.established]:
        sentence = f"Both estimators show a gap from {reference} for {listing(clear, 13)}."
        name, lead = next(iter(leads.items()))
        direction = "lower" if lead.groups[0] != lead.reference else "higher"
        sentence += f" The {words.name(lead.metric)} was {direction} for {words.column(name)}."
    else:
        sentence = f"No gap from {reference} is established by both estimators. That does not show that there is none."
    tone = "fail" if any(rate.four_fifths == "fail" for rate in result.inferred) else ""
    banner = Banner(tone if tone or clear else "inconclusive", sentence, conditions)
    blocks: list[Block] = [qualified(banner, result.unknown_groups, words)]
    for name, finding in list(leads.items())[:_MOST_CARDS]:
        rate = rates[name, finding.metric]
        blocks.append(_card(result, words, finding, rate, rates[rate.reference, finding.metric]))
    return [*blocks, Text(NEITHER_NEED_BE_RIGHT)]


def _card(result: "Audit", words: Vocabulary, finding: AuditFinding, own: InferredRate, base: InferredRate) -> Finding:
    name, reference = words.column(own.name), words.column(base.name)
    rates = [
        (f"{name}, weighted", own.weighted_rate),
        (f"{reference}, weighted", base.weighted_rate),
        (f"{name}, regression", own.regression_rate),
        (f"{reference}, regression", base.regression_rate),
    ]
    weighted, weighted_base, regression, regression_base = (percent(rate.value or 0.0) for _, rate in rates)
    sentence = (
        f"By weighting, the {words.name(own.metric)} was {weighted} for {name}, against {weighted_base} for "
        f"{reference}. By regression it was {regression}, against {regression_base}."
    )
    size = f"{own.n:,.0f} rows" if result.settings.id else words.count(own.n)
    by_weighting, by_regression = (
        with_interval(gap or Estimate(None), points) for gap in (own.weighted_gap, own.regression_gap)
    )
    chance = "Chance does not explain it." if finding.established else COULD_BE_CHANCE
    return Finding(
        sentence,
        rates,
        affected=f"Nobody's group is known. By the probabilities, about {size} are in this one.",
        certainty=f"The gap is {by_weighting} points by weighting, and {by_regression} by regression. {chance}",
        title=f"{capital(name)} against {reference}",
        measure=words.heading(own.metric),
    )


def _disagreement(rate: InferredRate, words: Vocabulary) -> str | None:
    """Where one estimator alone is sure of a ratio under four-fifths, which more data would not settle."""
    weighted, regression = rate.weighted_ratio, rate.regression_ratio
    if rate.four_fifths != "inconclusive" or weighted is None or regression is None:
        return None
    is_under = [found.high is not None and found.high < FOUR_FIFTHS for found in (weighted, regression)]
    if sum(is_under) != 1:
        return None
    return (
        f"The estimators disagree on {words.column(rate.name)}: its ratio to {words.column(rate.reference)} is "
        f"{with_interval(weighted, ratio)} by weighting, and {with_interval(regression, ratio)} by regression. "
        "By one of them it is under 0.80."
    )


def inferred_sections(result: "Audit", words: Vocabulary) -> list[Block]:
    """A table for each rate. Those that no criterion compares are folded."""
    by_metric: dict[str, list[InferredRate]] = {}
    for rate in result.inferred:
        by_metric.setdefault(rate.metric, []).append(rate)
    leading = headline_metrics(list(by_metric))
    # The favourable rate is one of the two rates of decisions, and has its heading.
    named: dict[str, str] = {}
    for metric in (*leading, *by_metric):
        named.setdefault(words.heading(metric), metric)
    in_view: list[Block] = [_plot(by_metric[leading[0]], words)]
    further: list[Block] = []
    for heading, metric in named.items():
        table = inferred_table(result, by_metric[metric])
        (in_view if metric in leading else further).append(Section(heading, [table], folded=metric not in leading))
    return [Section("Each group's rates", in_view), Section("Further figures", further)]


def inferred_table(result: "Audit", rates: Sequence[InferredRate]) -> Table:
    """One metric of every group, with a row for each estimator."""
    words = Vocabulary.of(result)
    rows = []
    for rate in rates:
        name = words.column(rate.name)
        weighted = figure_cells(rate.weighted_rate, rate.weighted_gap, rate.weighted_ratio)
        regression = figure_cells(rate.regression_rate, rate.regression_gap, rate.regression_ratio)
        rows += [[name, "weighted", f"{rate.n:,.0f}", *weighted], [name, "regression", "", *regression]]
    reasons = [rate.weighted_rate.reason for rate in rates]
    header = ["Group", "Estimator", "Rows" if result.settings.id else "People", "Rate", "Gap", "Ratio"]
    sentences = [
        f"{words.explanation(rates[0].metric)}.",
        f"Sizes are expected ones. Gaps are in points from {words.column(rates[0].reference)}, and ratios are to it.",
        *dict.fromkeys(filter(None, reasons)),
    ]
    return Table(header, rows, " ".join(sentences), labels=2)


def _plot(rates: Sequence[InferredRate], words: Vocabulary) -> Dots:
    estimates = [one for rate in rates for one in (rate.weighted_rate, rate.regression_rate)]
    names = [f"{words.column(rate.name)}, {estimator}" for rate in rates for estimator in ("weighted", "regression")]
    caption = f"The {words.name(rates[0].metric)} of each group by both estimators, with its interval."
    return Dots(names, [DotPanel(words.heading(rates[0].metric), estimates)], caption)
