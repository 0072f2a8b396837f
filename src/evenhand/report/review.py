"""The layout of the board's packet."""

from evenhand.errors import listing, plural
from evenhand.govern.approvals import Board
from evenhand.govern.gate import Gate
from evenhand.govern.measures import MEASURES
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json, from_plain
from evenhand.report.blocks import Block, Document, Items, Section, Table, Text
from evenhand.report.combined import as_section
from evenhand.report.gate import board_blocks, limit_blocks
from evenhand.report.gate import headline as gate_headline
from evenhand.report.groups import group_plot
from evenhand.report.phrasing import capital, percent, points, provenance, span

_UNSAID = "The policy does not say."
_GOALS = {
    "independence": "each group got each decision equally often",
    "separation": "people with the same outcome were treated alike in each group",
    "sufficiency": "decisions were equally often right in each group",
}
_ALSO_EQUAL = {"separation": "true positive rate", "sufficiency": "positive predictive value"}


def layout(data: Json) -> Document:
    """In the order in which a board asks its questions."""
    audit, attached = data["audit"], data["attached"]
    alternatives = [as_section(result) for result in attached if result["kind"] == "comparison"]
    tradeoffs: list[Block] = [
        Section(f"By {by_name(t['by'])}", _tradeoff(t, audit["definitions"])) for t in audit.get("tradeoffs", [])
    ]
    main = [name for name, about in audit["definitions"].items() if about["headline"]][:3]
    shares = [name for name in main if audit["definitions"][name]["share"]]
    plots = [
        group_plot([g for g in audit["groups"] if list(g["group"]) == [name]], main, shares, audit["overall"])
        for name in audit["settings"].get("groups", [])
    ]
    meanings = Text(
        " ".join(f"The {title_of(name)} is {audit['definitions'][name]['meaning']}." for name in main), "quiet"
    )
    hashes = Table(
        ["Approvals are bound to", "SHA-256"],
        [[f"The {name}", value] for name, value in data["board"]["hashes"].items()],
        labels=2,
    )
    blocks: list[Block] = [
        headline(data),
        purpose(data),
        choice(data),
        Section("What was measured", [*limit_blocks(Gate.decoded(data["gate"])), *plots, meanings]),
        Section(
            "Trade-offs",
            [
                *given_up(data),
                *(
                    tradeoffs
                    or [Text("Without outcomes for everyone, the conflict between criteria cannot be measured.")]
                ),
            ],
        ),
        Section(
            "Alternatives tried",
            alternatives or [Text("None is on record. List a saved comparison under [review] evidence.")],
        ),
        evidence_limits(data),
        monitoring(data, [as_section(result) for result in attached if result["kind"] == "monitor"]),
        Section("The board's decisions", board_blocks(from_plain(data["board"], Board))),
        Section(
            "Full evidence",
            [as_section(r, folded=True) for r in [audit, *attached] if r["kind"] not in ("comparison", "monitor")],
        ),
        provenance(data, [hashes]),
    ]
    return Document(f"Review packet: {data['gate']['model']}", subtitle(data), blocks)


def _tradeoff(tradeoff: Json, definitions: Json) -> list[Block]:
    """What each kind of fairness would cost in the others, in sentences."""
    rates = " and ".join(f"{percent(g['base_rate']['value'])} for {group_name(g['group'])}" for g in tradeoff["groups"])
    if not tradeoff["base_rates_differ"]:
        return [Text(f"The outcome's rates ({rates}) are not shown to differ, so the criteria need not conflict.")]
    costs: dict[str, list[str]] = {}
    for c in tradeoff["conflicts"]:
        also = f", with the same {_ALSO_EQUAL[c['forces']]}" if c["meeting"] == "independence" else ""
        gap, name = c["difference"], title_of(c["metric"])
        costs.setdefault(_GOALS[c["meeting"]] + also, []).append(
            f"some group would need an impossible {name} (so no rule can do this)"
            if gap["value"] is None
            else f"the {name} would differ by {points(gap['value'])} points ({span(gap, points)})"
        )
    named = [name for name in dict.fromkeys(c["metric"] for c in tradeoff["conflicts"]) if name in definitions]
    return [
        Text(
            f"The outcome's rate is {rates}. Since these differ, closing one kind of gap between the groups opens "
            "another. At the model's present overall rates:"
        ),
        Items([f"If {goal}, {listing(forced)}." for goal, forced in costs.items()]),
        Text(" ".join(f"The {title_of(name)} is {definitions[name]['meaning']}." for name in named), "quiet"),
    ]


def subtitle(data: Json) -> str:
    """When, on how many people, and how they are weighted."""
    weight = data["settings"].get("weight")
    weighted = f' Rates are weighted by "{weight}".' if weight else ""
    return f"Prepared on {data['gate']['date']}, from {plural(data['gate']['n'], 'person', 'people')}.{weighted}"


def headline(data: Json) -> Text:
    """What the gate says today."""
    return gate_headline(Gate.decoded(data["gate"]), from_plain(data["board"], Board))


def purpose(data: Json) -> Section:
    """What the model is for, and the thresholds that it decides by."""
    model = data["policy"]["model"]
    facts = " ".join(f"{capital(key)}: {model[key]}." for key in ("owner", "version") if model[key])
    blocks: list[Block] = [Text(model["purpose"] or _UNSAID), *[Text(facts)] * bool(facts)]
    for rule in data.get("rules", []):
        uses = (
            f"uses each person's {listing(rule['by'])} to set the threshold"
            if rule["differs"]
            else "has one threshold for all"
        )
        chance = " Some decisions are drawn at random." * rule["randomised"]
        blocks += [Text(f"The rule in {rule['file']} {uses}.{chance}"), Items(rule["thresholds"])]
    return Section("Purpose", blocks)


def choice(data: Json) -> Section:
    """Each criterion, the question that it asks, and why it was chosen."""
    items: list[str | tuple[str, str]] = []
    for limit in data["policy"]["limit"]:
        asks = f" It asks: {FAMILIES[CRITERIA[limit['criterion']].family]}" if limit["criterion"] in CRITERIA else ""
        items.append(
            (
                f"{capital(MEASURES[limit['criterion']].title)}{'' if limit['binding'] else ', only watched'}. "
                f"{limit['rationale'] or 'No rationale is given.'}",
                asks,
            )
        )
    return Section("The criteria, and why", [Items(items)])


def given_up(data: Json) -> list[Block]:
    """What the team knowingly does not meet."""
    items = [f"Given up: {MEASURES[item['criterion']].title}. {item['reason']}" for item in data["policy"]["given_up"]]
    return [Items(items)] if items else []


def evidence_limits(data: Json) -> Section:
    """What the numbers cannot show."""
    audit, examined = data["audit"], data["policy"]["data"]["groups"]
    smallest = min(
        (
            g["n"]
            for g in audit.get("groups") or audit["users"] or audit["creators"]
            if len(g["group"]) == 1 and None not in g["group"].values()
        ),
        default=0,
    )
    items = [
        f"Only {listing(examined)} {'was' if len(examined) == 1 else 'were'} "
        f"examined. The smallest group has {plural(smallest, 'person', 'people')}.",
        "The intervals cover chance in this sample. They do not cover people who differ from it, or outcomes that "
        "were recorded unevenly.",
        "A gap does not show its cause, and meeting a limit does not make a model fair or lawful.",
        *audit["notes"],
    ]
    return Section("Limits of the evidence", [Items(items)])


def monitoring(data: Json, reports: list[Section]) -> Section:
    """The plan, and what it has shown."""
    policy = data["policy"]
    plan = (
        f"The monitor holds each batch against the same limits, with a "
        f"{100 * policy['monitor']['false_alarm_rate']:g}% chance of ever raising a "
        f"false alarm. The board meets again within {policy['review']['every_days']} days."
    )
    return Section("Monitoring plan", [Text(f"{policy['monitor']['plan'] or ''} {plan}".strip()), *reports])
