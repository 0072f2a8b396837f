"""The layout of a subgroup scan."""

from evenhand.assess.auditing.scan_result import Scan, Subgroup
from evenhand.errors import plural
from evenhand.report.blocks import Banner, Block, Document, Finding, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line
from evenhand.report.data_notes import plain_notes
from evenhand.report.phrasing import UNDEFINED, capital, p_value, percent, provenance, span, with_interval
from evenhand.report.reading_line import first_line
from evenhand.report.vocabulary import MISSING, Vocabulary

_MOST_CARDS = 3
_SUBGROUP = Term("Subgroup", "The people who meet one or more conditions on the columns that were searched.")


def layout(result: Scan) -> Document:
    """The strongest subgroups as cards, then all of them against everyone."""
    words = Vocabulary.of(result)
    metric = result.settings.metric
    opening: list[Block] = [_banner(result, words)]
    opening += [_card(result, words, subgroup) for subgroup in result.subgroups[:_MOST_CARDS]]
    if further := len(result.subgroups[_MOST_CARDS:]):
        opening.append(Text(f'{further} more are under "All subgroups".', "quiet"))
    if len(result.subgroups) > 1:
        opening.append(Text("One person can be in several subgroups, so do not add up the numbers.", "quiet"))
    method = (
        f"{words.explanation(metric)}. Overall it was {with_interval(result.overall)}. The p-values and intervals "
        f"allow for all {result.candidates:,} possible subgroups. Each was sought among the {words.people} that "
        "earlier ones leave, and also holds against everyone else."
    )
    blocks = [*_all_subgroups(result, words), Section("How the search was made", [Text(method)]), *plain_notes(result)]
    subtitle = f"{plural(result.rows, 'row')}, searched over {plural(len(result.settings.features), 'column')}."
    return Document(
        "Subgroup scan",
        subtitle,
        [*blocks, Only("page", [provenance(result)])],
        opening=opening,
        reading_line=first_line(result.settings, words, result.reading),
        terms=[_SUBGROUP],
    )


def _banner(result: Scan, words: Vocabulary) -> Banner:
    settings = result.settings
    measure = words.name(settings.metric)
    scope = (
        f"The search tried {words.by(settings.features)}, with at most {plural(settings.depth, 'condition')} at "
        f"once, and no subgroup of fewer than {settings.min_size:,}."
    )
    if not result.subgroups:
        sentence = f"No subgroup fared worse than chance would explain, on the {measure}."
        return Banner("inconclusive", sentence, ["A small or oddly shaped one could still be missed.", scope])
    found = plural(len(result.subgroups), "subgroup stands", "subgroups stand")
    to_decide = "To decide: whether the conditions of each subgroup are a reason for its gap that you can defend."
    return Banner("", f"{found} out on the {measure}.", [scope, to_decide])


def _name(words: Vocabulary, subgroup: Subgroup) -> str:
    return ", ".join(
        f"{words.column(column)} {MISSING if value is None else words.level(column, value)}"
        for column, value in subgroup.where.items()
    )


def _counted(result: Scan, words: Vocabulary) -> str:
    """Whom a subgroup's size counts: the rate's denominator, and not all who meet its conditions."""
    whom = words.among(result.settings.metric).removeprefix("all ")
    return f"rows of {whom}" if result.settings.id else whom


def _card(result: Scan, words: Vocabulary, subgroup: Subgroup) -> Finding:
    metric, name = result.settings.metric, _name(words, subgroup)
    own, rest = subgroup.estimate.value or 0.0, subgroup.rest.value
    sentence = (
        f"{words.sentence(metric, own)} in the subgroup with {name}, against "
        f"{UNDEFINED if rest is None else percent(rest)} for everyone else."
    )
    affected = f"The subgroup has {subgroup.n:,} {_counted(result, words)}."
    if rest is not None:
        direction = "more" if own > rest else "fewer"
        affected += (
            f" About {abs(own - rest) * subgroup.n:,.0f} {direction} of them were {words.event(metric)} than at "
            "everyone else's rate."
        )
    certainty = (
        f"Its rate has a {100 * result.settings.confidence:g}% interval of {span(subgroup.estimate)}%. Chance does not "
        f"explain the gap, even after so wide a search (p-value {p_value(subgroup.p_value)})."
    )
    rates = [("This subgroup", subgroup.estimate), ("Everyone else", subgroup.rest)]
    return Finding(sentence, rates, affected, certainty, title=capital(name), measure=words.heading(metric))


def _all_subgroups(result: Scan, words: Vocabulary) -> list[Block]:
    if not result.subgroups:
        return []
    names = [_name(words, subgroup) for subgroup in result.subgroups]
    heading = words.heading(result.settings.metric)
    everyone = [] if result.overall.value is None else [Line(result.overall.value, "Everyone")]
    panel = DotPanel(heading, [subgroup.estimate for subgroup in result.subgroups], lines=everyone)
    rows = [
        [name, f"{one.n:,}", with_interval(one.estimate), with_interval(one.rest), p_value(one.p_value)]
        for name, one in zip(names, result.subgroups, strict=True)
    ]
    header = ["Subgroup", capital(_counted(result, words)), heading, "Everyone else", "p-value"]
    chart = Dots(names, [panel], "Each dot is a subgroup's rate, and its bar the interval.", names_title="Subgroup")
    table = Table(header, rows, "Subgroups can overlap, so do not add up their sizes.")
    return [Section("All subgroups", [chart, table])]
