"""The layout of the board's packet."""

from collections.abc import Iterable
from dataclasses import replace

from evenhand.assess.auditing.audit import Audit
from evenhand.assess.auditing.context import Tradeoff
from evenhand.errors import listing, plural
from evenhand.govern.measures import MEASURES
from evenhand.govern.review import Packet
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.report import laid_out, review_opening
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line, Unit
from evenhand.report.combined import as_section
from evenhand.report.gate import board_blocks, limit_blocks, reading_line, sample_of
from evenhand.report.limit_words import limit_terms
from evenhand.report.monitor_promise import false_alarm_promise
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import capital, percent, points, provenance, span
from evenhand.report.review_alternatives import alternatives, not_the_proposal
from evenhand.report.vocabulary import Vocabulary

_GOALS = {
    "independence": "each group got each decision equally often",
    "separation": "people with the same outcome were treated alike in each group",
    "sufficiency": "decisions were equally often right in each group",
}
_ALSO_EQUAL = {"separation": "true_positive_rate", "sufficiency": "positive_predictive_value"}


def layout(packet: Packet) -> Document:
    """The request and what would change, then the detail in the order in which a board asks for it."""
    monitored = [as_section(result) for result in packet.attached if result.kind == "monitor"]
    hashes = [[f"The {name}", value] for name, value in packet.board.hashes.by_name().items()]
    blocks: list[Block] = [
        Section("The board's decisions", board_blocks(packet.board)),
        *changes(packet),
        Section("The model and its criteria", [*purpose(packet), *criteria(packet)]),
        Section("What was measured", [*limit_blocks(packet.gate), *_main_rates(packet)]),
        alternatives(packet),
        _tradeoffs(packet),
        evidence_limits(packet),
        monitoring(packet, monitored),
        _full_evidence(packet),
        provenance(packet, [Table(["Approvals are bound to", "SHA-256"], hashes, labels=2)]),
    ]
    return Document(
        f"Review packet: {packet.gate.model}",
        subtitle(packet),
        blocks,
        opening=review_opening.opening(packet),
        reading_line=reading_line(packet.gate),
        terms=terms(packet),
    )


def terms(packet: Packet) -> list[Term]:
    """Those of the attached reports, and the gate's, which replace any of the same name."""
    attached = [term for result in (packet.audit, *packet.attached) for term in laid_out(result).terms]
    gap = Term("Gap", "The difference between the rates of two groups.")
    accuracy = Term("Accuracy", "The share of decisions that matched the outcome.")
    return [*attached, gap, accuracy, *limit_terms(packet.gate.limits, Vocabulary.of(packet.gate))]


def changes(packet: Packet) -> list[Section]:
    """What the opening has no room for, of the two models side by side."""
    change = packet.changeover
    if change is None:
        return []
    words = Vocabulary.of(packet.gate)
    tables = [review_opening.group_accuracies(change, words)]
    if not review_opening.fits_first_screen(change):
        tables.insert(0, review_opening.group_changes(change.groups, change, packet, words))
    return [Section(review_opening.CHANGES, tables)] if any(table.rows for table in tables) else []


def _full_evidence(packet: Packet) -> Section:
    """The packet has already said how the audit's data was read."""
    sections = [as_section(packet.audit, folded=True, with_reading=False)]
    for search in packet.searches:
        section = as_section(search, folded=True)
        sections.append(replace(section, blocks=[not_the_proposal(search), *section.blocks]))
    others = [result for result in packet.attached if result.kind not in ("comparison", "monitor")]
    return Section("Full evidence", [*sections, *(as_section(result, folded=True) for result in others)])


def _main_rates(packet: Packet) -> list[Dots]:
    """The main metrics by each attribute."""
    audit = packet.audit
    if not isinstance(audit, Audit):
        return []
    words = Vocabulary.of(audit)
    main = [name for name, definition in audit.definitions.items() if definition.headline][:3]
    charts = []
    for attribute in audit.settings.groups:
        groups = [entry for entry in audit.groups if list(entry.group) == [attribute]]
        panels = []
        for name in main:
            everyone = audit.overall.metrics[name].value
            lines = [] if everyone is None else [Line(everyone, "Everyone")]
            unit: Unit = "percent" if words.is_share(name) else "number"
            panels.append(DotPanel(words.heading(name), [entry.metrics[name] for entry in groups], unit, lines))
        caption = f"The proposed model, by {words.column(attribute)}. Each dot is a group, and its bar the interval."
        if groups and panels:
            charts.append(Dots([words.row(entry.group) for entry in groups], panels, caption))
    return charts


def _tradeoffs(packet: Packet) -> Section:
    audit = packet.audit
    words = Vocabulary.of(audit)
    blocks = given_up(packet)
    if isinstance(audit, Audit) and audit.tradeoffs:
        for tradeoff in audit.tradeoffs:
            blocks += _tradeoff(tradeoff, words)
    else:
        blocks.append(Text("No conflict between the criteria is shown. That needs the outcomes of everyone."))
    return Section("Trade-offs", blocks)


def _tradeoff(tradeoff: Tradeoff, words: Vocabulary) -> list[Block]:
    """What each kind of fairness would cost in the others, in sentences."""
    rates = " and ".join(
        f"{percent(entry.base_rate.value or 0)} for {words.group(entry.group)}" for entry in tradeoff.groups
    )
    shares = f"By {words.by(tradeoff.by)}, the share who were {words.outcome} is {rates}."
    if not tradeoff.base_rates_differ:
        return [Text(f"{shares} These are not shown to differ, so the criteria need not conflict.")]
    costs: dict[str, list[str]] = {}
    for conflict in tradeoff.conflicts:
        goal = _GOALS[conflict.meeting]
        if conflict.meeting == "independence":
            goal += f", with the same {words.name(_ALSO_EQUAL[conflict.forces])}"
        gap = conflict.difference
        metric = words.name(conflict.metric)
        if gap.value is None:
            cost = f"some group would need an impossible {metric} (so no rule can do this)"
        else:
            cost = f"the {metric} would differ by {points(gap.value)} points ({span(gap, points)})"
        costs.setdefault(goal, []).append(cost)
    forced = Items([f"If {goal}, {listing(each)}." for goal, each in costs.items()])
    detail: list[Block] = [Text("At the proposed model's overall rates:"), forced]
    return [
        Text(f"{shares} Since these differ, closing one kind of gap between the groups opens another."),
        Only(
            "page", [Section(f"What each kind of fairness would cost, by {words.by(tradeoff.by)}", detail, folded=True)]
        ),
        Only("terminal", detail),
    ]


def subtitle(packet: Packet) -> str:
    """When, on how many people, and how they are weighted."""
    text = f"Prepared on {packet.gate.date}, from {sample_of(packet.gate)}."
    if packet.settings.weight:
        text += f' Rates are weighted by "{Vocabulary.of(packet.gate).column(packet.settings.weight)}".'
    return text


def purpose(packet: Packet) -> list[Block]:
    """What the model is for, and the thresholds that it decides by."""
    model = packet.policy.model
    blocks: list[Block] = [Text(model.purpose or "The policy does not say what the model is for.")]
    facts = [f"{name}: {value}." for name, value in (("Owner", model.owner), ("Version", model.version)) if value]
    if facts:
        blocks.append(Text(" ".join(facts)))
    for rule in packet.rules:
        if rule.differs:
            attributes = Vocabulary.of(packet.gate).by(rule.by)
            text = f"The rule in {rule.file} uses each person's {attributes} to set the threshold."
        else:
            text = f"The rule in {rule.file} has one threshold for all."
        if rule.randomised:
            text += " Some decisions are drawn at random."
        blocks += [Text(text), Items(rule.thresholds)]
    return blocks


def criteria(packet: Packet) -> list[Block]:
    """Each criterion, the question that it asks, and why it was chosen."""
    items: list[str | tuple[str, str]] = []
    for limit in packet.policy.limit:
        title = capital(limit.measure.title)
        if not limit.binding:
            title += ", only watched"
        criterion = CRITERIA.get(limit.criterion)
        asks = f"It asks: {FAMILIES[criterion.family]}" if criterion else ""
        items.append((f"{title}. {limit.rationale or 'No rationale is given.'}", asks))
    return [Items(items)]


def given_up(packet: Packet) -> list[Block]:
    """What the team knowingly does not meet."""
    items = [f"Given up: {MEASURES[item.criterion].title}. {item.reason}" for item in packet.policy.given_up]
    return [Items(items)] if items else []


def evidence_limits(packet: Packet) -> Section:
    """What the numbers cannot show."""
    audit = packet.audit
    words = Vocabulary.of(packet.gate)
    examined = [words.column(name) for name in packet.policy.data.groups]
    groups = audit.groups if isinstance(audit, Audit) else audit.users or audit.creators
    sizes = [entry.people or entry.n for entry in groups if len(entry.group) == 1 and None not in entry.group.values()]
    if isinstance(audit, Audit) and audit.inferred:
        examined = [f"membership inferred from {listing(audit.settings.probabilities, 12)}"]
        sizes = [round(rate.n) for rate in audit.inferred]
    smallest = min(sizes, default=0)
    size = plural(smallest, "impression") if packet.gate.settings.task == "creators" else words.count(smallest)
    items = [
        f"Only {listing(examined)} {'was' if len(examined) == 1 else 'were'} examined. "
        f"The smallest group shown has {size}.",
        "The intervals cover chance in this sample. They do not cover people who differ from it, or outcomes that "
        "were recorded unevenly.",
        "A gap does not show its cause, and meeting a limit does not make a model fair or lawful.",
    ]
    return Section("Limits of the evidence", [Items(items), *advice_blocks(audit.notes)])


def monitoring(packet: Packet, reports: Iterable[Section] = ()) -> Section:
    """The plan, and what it has shown."""
    policy = packet.policy
    plan = (
        f"The monitor holds each batch against the same limits. {false_alarm_promise(policy.monitor.false_alarm_rate)} "
        f"The board meets again within {policy.review.every_days} days."
    )
    return Section("Monitoring plan", [Text(f"{policy.monitor.plan or ''} {plan}".strip()), *reports])
