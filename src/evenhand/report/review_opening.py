"""The first screen of the board's packet: the request, what would change, and how the model uses the attribute."""

from collections.abc import Sequence

from evenhand.errors import listing, percentage_points, plural
from evenhand.govern.changeover import Changeover, GroupChangeover, RateChange
from evenhand.govern.checks import LimitCheck
from evenhand.govern.review import Packet
from evenhand.parts import Estimate
from evenhand.report import gate_opening
from evenhand.report.blocks import Banner, Block, Finding, Only, Table, Text
from evenhand.report.change_words import how_sure, use_of
from evenhand.report.limit_words import allowed, amount, quantity, standing_name
from evenhand.report.phrasing import capital, percent, points, with_interval
from evenhand.report.review_concerns import concerns
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

_MOST_ROWS = 8
"""A longer table leaves the first screen for a section of its own."""
CHANGES = "What would change for each group"


def opening(packet: Packet) -> list[Block]:
    """The request, the verdict, the two models side by side, and any check that does not pass."""
    gate = packet.gate
    return [
        request(packet),
        verdict(packet),
        attribute_use(packet),
        *against_model_in_use(packet),
        *gate_opening.findings(gate, passes=gate.settings.incumbent is None),
        gate_opening.scope(gate),
    ]


def verdict(packet: Packet) -> Banner:
    """The gate's banner, with whatever else in the packet bears on the decision."""
    banner = _on_the_limits(packet)
    others = concerns(packet)
    if not others:
        return banner
    sentence = f"{banner.sentence} Also weigh {plural(len(others), 'finding')} from the rest of the evidence."
    return Banner(banner.verdict, sentence, [*banner.conditions, *others])


def _on_the_limits(packet: Packet) -> Banner:
    """It also names a limit that could not be checked without the model in use."""
    banner = gate_opening.banner(packet.gate, packet.board)
    most = packet.policy.gate.max_increase
    if most is None or packet.gate.settings.incumbent is not None:
        return banner
    unchecked = (
        f"Not checked: a gap may be at most {percentage_points(most)} wider than under the model in use. The "
        "release gate does check that, and may reach another verdict."
    )
    sentence = f"{banner.sentence} That leaves out one limit, which was not checked."
    return Banner("fail" if banner.verdict == "fail" else "inconclusive", sentence, [unchecked, *banner.conditions])


def request(packet: Packet) -> Banner:
    """What the board is to decide, who has yet to, and what a decision covers."""
    model = packet.policy.model
    name = f'"{model.name}"' + (f", version {model.version}," if model.version else "")
    action = "replace the model in use" if packet.gate.settings.incumbent else "be released"
    waiting = gate_opening.awaited(packet.board)
    details = [f"Its purpose: {model.purpose}" if model.purpose else "The policy does not say what the model is for."]
    if waiting:
        details.append(
            f"Asked of: {listing(waiting, 20)}. Each may approve, approve on conditions, or dissent. A decision lasts "
            f"{plural(packet.policy.review.every_days, 'day')}, and covers only this model, policy and evidence."
        )
    else:
        details.append("Every role has a current decision on record.")
    if not packet.policy.review.required:
        details.append("The policy does not require a review, so the board's decisions cannot stop a release.")
    tense = "is" if waiting else "was"
    return Banner("", f"The board {tense} asked to decide whether the proposed model {name} may {action}.", details)


def attribute_use(packet: Packet) -> Text:
    """What the model's files show of it, or else what the policy says. Nothing is assumed."""
    words = Vocabulary.of(packet.gate)
    attributes = words.by(packet.policy.data.groups) or "group membership"
    stated = packet.policy.model.attribute_use or (packet.candidate.attribute_use if packet.candidate else None)
    by_rule = list(dict.fromkeys(name for rule in packet.rules if rule.differs for name in rule.by))
    if by_rule:
        text = f"The proposed model uses each person's {words.by(by_rule)} to decide: the threshold depends on it."
        if stated not in (None, "at decision time"):
            text += f' That contradicts the policy, which says "{stated}".'
        return Text(text, "inconclusive")
    if stated is None:
        return Text(f"The policy does not say whether the proposed model uses {attributes}, in training or to decide.")
    return Text(f"By the policy's account, the proposed model {use_of(stated, attributes)}. This was not verified.")


def against_model_in_use(packet: Packet) -> list[Block]:
    """People, accuracy and gaps under both models, or that there is nothing to compare with."""
    if packet.gate.settings.incumbent is None:
        text = (
            "No model in use was given. This packet cannot say who would gain or lose by the change, or what it "
            "would cost in accuracy."
        )
        advice = "To compare them, add --incumbent COLUMN (in Python, incumbent=)."
        return [Text(text, "inconclusive"), Only("terminal", [Text(advice)])]
    words = Vocabulary.of(packet.gate)
    change = packet.changeover
    blocks: list[Block] = []
    if change is not None:
        blocks += [_everyone(change, packet, words), *_clearest(change, words), _first_groups(change, packet, words)]
    return [*blocks, _gaps(packet, words)]


def _everyone(change: Changeover, packet: Packet, words: Vocabulary) -> Finding:
    everyone = change.overall
    before, after = everyone.kept + everyone.lost, everyone.kept + everyone.gained
    sample = plural(everyone.n, "row") if change.repeats else words.count(everyone.n)
    net = f"{abs(after - before):,} {'more' if after > before else 'fewer'}" if after != before else "as many"
    sentence = (
        f"Of the same {sample}, {after:,} would be {words.favoured} under the proposed model, against {before:,} "
        f"under the one in use: {net}. {_accuracy(everyone.accuracy)}"
    )
    affected = f"{everyone.gained:,} would gain that decision, and {everyone.lost:,} would lose it."
    if change.repeats:
        affected += " These are rows, and a person may have several."
    if packet.settings.weight:
        affected += " Counts are of the sample, and rates are weighted."
    if everyone.n < packet.gate.n:
        affected += f" Another {packet.gate.n - everyone.n:,} have no decision from the model in use, and are left out."
    rate = everyone.favorable_rate
    changes = {f"the {words.name('favorable_rate')}": rate, "accuracy": everyone.accuracy}
    certainty = [
        how_sure(f"The change in {name}", one.change)
        for name, one in changes.items()
        if one and one.change.value is not None
    ]
    return Finding(
        sentence,
        rates=[("Proposed model", rate.proposed), ("Model in use", rate.in_use)],
        affected=affected,
        certainty=" ".join(certainty),
        title="The proposed model against the one in use",
        measure=words.heading("favorable_rate"),
    )


def _accuracy(accuracy: RateChange | None) -> str:
    if accuracy is None:
        return "No outcomes were given, so accuracy cannot be compared."
    before, after = accuracy.in_use.value, accuracy.proposed.value
    if before is None or after is None:
        return f"Accuracy is not known. {accuracy.change.reason}"
    if after == before:
        return f"Accuracy stays at {percent(after)}."
    way = "rises" if after > before else "falls"
    return f"Accuracy {way} by {points(abs(after - before))} points, from {percent(before)} to {percent(after)}."


def _clearest(change: Changeover, words: Vocabulary) -> list[Text]:
    """The groups that most surely gain and lose, among changes that chance does not explain."""
    known = [one for one in change.groups if None not in one.group.values()]
    rising = [one for one in known if (one.favorable_rate.change.low or 0) > 0]
    falling = [one for one in known if (one.favorable_rate.change.high or 0) < 0]
    foremost = {
        "gain": max(rising, key=lambda one: one.favorable_rate.change.low or 0, default=None),
        "loss": min(falling, key=lambda one: one.favorable_rate.change.high or 0, default=None),
    }
    sentences = [
        f"The clearest {kind} is in the group {words.group(one.group)}, whose {words.name('favorable_rate')} goes from "
        f"{_share(one.favorable_rate.in_use)} to {_share(one.favorable_rate.proposed)}."
        for kind, one in foremost.items()
        if one is not None
    ]
    return [Text(" ".join(sentences))] if sentences else []


def _first_groups(change: Changeover, packet: Packet, words: Vocabulary) -> Table:
    if fits_first_screen(change):
        return group_changes(change.groups, change, packet, words)
    most_changed = sorted(change.groups, key=lambda one: -abs(one.gained - one.lost))[:_MOST_ROWS]
    note = f' Of {len(change.groups):,} groups, these gain or lose most. "{CHANGES}" has them all.'
    return group_changes(most_changed, change, packet, words, note)


def fits_first_screen(change: Changeover) -> bool:
    """Whether the opening shows every group."""
    return len(change.groups) <= _MOST_ROWS


def group_changes(
    groups: Sequence[GroupChangeover], change: Changeover, packet: Packet, words: Vocabulary, note: str = ""
) -> Table:
    """Who gains and who loses the favourable decision."""
    header = ["Group", "Rows" if change.repeats else capital(words.people), "Gain", "Lose"]
    header += ["Share, in use", "Share, proposed", "Change, points"]
    rows = []
    for one in groups:
        rate = one.favorable_rate
        counts = [f"{count:,}" for count in (one.n, one.gained, one.lost)]
        shares = [_share(rate.in_use), _share(rate.proposed), with_interval(rate.change, points)]
        rows.append([words.group(one.group), *counts, *shares])
    caption = f"Who would gain or lose being {words.favoured}, and that share under each model."
    if len(packet.policy.data.groups) > 1 or packet.settings.tags:
        caption += " A person is in several of these groups, so the rows do not add up."
    return Table(header, rows, caption + note)


def group_accuracies(change: Changeover, words: Vocabulary) -> Table:
    """Each group's accuracy under both models."""
    rows = [
        [
            words.group(one.group),
            _share(one.accuracy.in_use),
            _share(one.accuracy.proposed),
            with_interval(one.accuracy.change, points),
        ]
        for one in change.groups
        if one.accuracy is not None
    ]
    header = ["Group", "Accuracy, in use", "Accuracy, proposed", "Change, points"]
    return Table(header, rows, f"Accuracy is taken over the {words.people} whose outcome is known.")


def _share(estimate: Estimate) -> str:
    return with_interval(estimate) if estimate.value is None else percent(estimate.value)


def _gaps(packet: Packet, words: Vocabulary) -> Table:
    """Each limit's worst figure under both models."""
    rows = []
    for check in packet.gate.limits:
        before = change = "withheld" if check.estimate.reason == WITHHELD else "not compared"
        if check.incumbent is not None:
            before = _worst(check, check.incumbent.estimate)
            change = with_interval(check.incumbent.difference_change, points)
        limit = f"{quantity(check)} {allowed(check)}"
        rows.append([standing_name(check, words), limit, check.verdict, before, _worst(check, check.estimate), change])
    header = ["Limit", "Allows", "Proposal's verdict", "In use", "Proposed", "Change in gap, points"]
    caption = (
        "The worst figure between groups under each model, whichever group is lower. The change is in the widest gap "
        "between their rates, even where the limit is on a ratio. Below zero, the proposal narrows it."
    )
    if packet.changeover is not None and packet.changeover.overall.n < packet.gate.n:
        caption += ' "Proposed" also counts the rows with no decision from the model in use, and the change does not.'
    return Table(header, rows, caption, labels=3)


def _worst(check: LimitCheck, estimate: Estimate) -> str:
    return with_interval(estimate) if estimate.value is None else amount(check, estimate.value)
