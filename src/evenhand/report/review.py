"""The layout of the board's packet."""

from collections.abc import Iterable, Mapping

from evenhand.assess.auditing.audit import Audit
from evenhand.assess.auditing.context import Tradeoff
from evenhand.errors import listing, plural
from evenhand.govern.measures import MEASURES
from evenhand.govern.review import Packet
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.metrics.results import Definition
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Section, Table, Text
from evenhand.report.combined import as_section
from evenhand.report.gate import board_blocks, headline, limit_blocks, sample_of
from evenhand.report.groups import group_plot
from evenhand.report.phrasing import capital, percent, points, provenance, span

_UNSAID = "The policy does not say."
_GOALS = {
    "independence": "each group got each decision equally often",
    "separation": "people with the same outcome were treated alike in each group",
    "sufficiency": "decisions were equally often right in each group",
}
_ALSO_EQUAL = {"separation": "true positive rate", "sufficiency": "positive predictive value"}


def layout(packet: Packet) -> Document:
    """In the order in which a board asks its questions."""
    alternatives: list[Block] = []
    monitored: list[Section] = []
    evidence: list[Block] = [as_section(packet.audit, folded=True)]
    for result in packet.attached:
        if result.kind == "comparison":
            alternatives.append(as_section(result))
        elif result.kind == "monitor":
            monitored.append(as_section(result))
        else:
            evidence.append(as_section(result, folded=True))
    if not alternatives:
        alternatives.append(Text("None is on record. List a saved comparison under [review] evidence."))
    hashes = [[f"The {name}", value] for name, value in packet.board.hashes.by_name().items()]
    blocks: list[Block] = [
        headline(packet.gate, packet.board),
        purpose(packet),
        choice(packet),
        _measured(packet),
        _tradeoffs(packet),
        Section("Alternatives tried", alternatives),
        evidence_limits(packet),
        monitoring(packet, monitored),
        Section("The board's decisions", board_blocks(packet.board)),
        Section("Full evidence", evidence),
        provenance(packet, [Table(["Approvals are bound to", "SHA-256"], hashes, labels=2)]),
    ]
    return Document(f"Review packet: {packet.gate.model}", subtitle(packet), blocks)


def _measured(packet: Packet) -> Section:
    """The limits, and the main metrics by each attribute."""
    audit = packet.audit
    main = [name for name, definition in audit.definitions.items() if definition.headline][:3]
    blocks = limit_blocks(packet.gate)
    if isinstance(audit, Audit):
        shares = [name for name in main if audit.definitions[name].share]
        for attribute in audit.settings.groups:
            groups = [entry for entry in audit.groups if list(entry.group) == [attribute]]
            blocks.append(group_plot(groups, main, shares, audit.overall))
    return Section("What was measured", [*blocks, _meanings(main, audit.definitions)])


def _meanings(metrics: Iterable[str], definitions: Mapping[str, Definition]) -> Text:
    return Text(" ".join(f"The {title_of(name)} is {definitions[name].meaning}." for name in metrics), "quiet")


def _tradeoffs(packet: Packet) -> Section:
    audit = packet.audit
    blocks = given_up(packet)
    if isinstance(audit, Audit) and audit.tradeoffs:
        for tradeoff in audit.tradeoffs:
            blocks.append(Section(f"By {by_name(tradeoff.by)}", _tradeoff(tradeoff, audit.definitions)))
    else:
        blocks.append(Text("Without outcomes for everyone, the conflict between criteria cannot be measured."))
    return Section("Trade-offs", blocks)


def _tradeoff(tradeoff: Tradeoff, definitions: Mapping[str, Definition]) -> list[Block]:
    """What each kind of fairness would cost in the others, in sentences."""
    rates = " and ".join(
        f"{percent(entry.base_rate.value or 0)} for {group_name(entry.group)}" for entry in tradeoff.groups
    )
    if not tradeoff.base_rates_differ:
        return [Text(f"The outcome's rates ({rates}) are not shown to differ, so the criteria need not conflict.")]
    costs: dict[str, list[str]] = {}
    for conflict in tradeoff.conflicts:
        goal = _GOALS[conflict.meeting]
        if conflict.meeting == "independence":
            goal += f", with the same {_ALSO_EQUAL[conflict.forces]}"
        gap = conflict.difference
        metric = title_of(conflict.metric)
        if gap.value is None:
            cost = f"some group would need an impossible {metric} (so no rule can do this)"
        else:
            cost = f"the {metric} would differ by {points(gap.value)} points ({span(gap, points)})"
        costs.setdefault(goal, []).append(cost)
    named = dict.fromkeys(conflict.metric for conflict in tradeoff.conflicts if conflict.metric in definitions)
    return [
        Text(
            f"The outcome's rate is {rates}. Since these differ, closing one kind of gap between the groups opens "
            "another. At the model's present overall rates:"
        ),
        Items([f"If {goal}, {listing(forced)}." for goal, forced in costs.items()]),
        _meanings(named, definitions),
    ]


def subtitle(packet: Packet) -> str:
    """When, on how many people, and how they are weighted."""
    text = f"Prepared on {packet.gate.date}, from {sample_of(packet.gate)}."
    if packet.settings.weight:
        text += f' Rates are weighted by "{packet.settings.weight}".'
    return text


def purpose(packet: Packet) -> Section:
    """What the model is for, and the thresholds that it decides by."""
    model = packet.policy.model
    blocks: list[Block] = [Text(model.purpose or _UNSAID)]
    facts = [f"{name}: {value}." for name, value in (("Owner", model.owner), ("Version", model.version)) if value]
    if facts:
        blocks.append(Text(" ".join(facts)))
    for rule in packet.rules:
        if rule.differs:
            text = f"The rule in {rule.file} uses each person's {listing(rule.by)} to set the threshold."
        else:
            text = f"The rule in {rule.file} has one threshold for all."
        if rule.randomised:
            text += " Some decisions are drawn at random."
        blocks += [Text(text), Items(rule.thresholds)]
    return Section("Purpose", blocks)


def choice(packet: Packet) -> Section:
    """Each criterion, the question that it asks, and why it was chosen."""
    items: list[str | tuple[str, str]] = []
    for limit in packet.policy.limit:
        title = capital(limit.measure.title)
        if not limit.binding:
            title += ", only watched"
        criterion = CRITERIA.get(limit.criterion)
        asks = f" It asks: {FAMILIES[criterion.family]}" if criterion else ""
        items.append((f"{title}. {limit.rationale or 'No rationale is given.'}", asks))
    return Section("The criteria, and why", [Items(items)])


def given_up(packet: Packet) -> list[Block]:
    """What the team knowingly does not meet."""
    items = [f"Given up: {MEASURES[item.criterion].title}. {item.reason}" for item in packet.policy.given_up]
    return [Items(items)] if items else []


def evidence_limits(packet: Packet) -> Section:
    """What the numbers cannot show."""
    audit = packet.audit
    examined = packet.policy.data.groups
    groups = audit.groups if isinstance(audit, Audit) else audit.users or audit.creators
    sizes = [entry.people or entry.n for entry in groups if len(entry.group) == 1 and None not in entry.group.values()]
    if isinstance(audit, Audit) and audit.inferred:
        examined = [f"membership inferred from {listing(audit.settings.probabilities, 12)}"]
        sizes = [round(rate.n) for rate in audit.inferred]
    items = [
        f"Only {listing(examined)} {'was' if len(examined) == 1 else 'were'} examined. "
        f"The smallest group has {plural(min(sizes, default=0), 'person', 'people')}.",
        "The intervals cover chance in this sample. They do not cover people who differ from it, or outcomes that "
        "were recorded unevenly.",
        "A gap does not show its cause, and meeting a limit does not make a model fair or lawful.",
        *audit.notes,
    ]
    return Section("Limits of the evidence", [Items(items)])


def monitoring(packet: Packet, reports: Iterable[Section] = ()) -> Section:
    """The plan, and what it has shown."""
    policy = packet.policy
    plan = (
        f"The monitor holds each batch against the same limits, with a {100 * policy.monitor.false_alarm_rate:g}% "
        "chance of ever raising a false alarm. That holds approximately, if batches keep varying about as they have, "
        "their noise fades within days, and the policy has an id where people come back. "
        f"The board meets again within {policy.review.every_days} days."
    )
    return Section("Monitoring plan", [Text(f"{policy.monitor.plan or ''} {plan}".strip()), *reports])
