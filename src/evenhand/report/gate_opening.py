"""The first screen of a gate: the verdict with all that it rests on, and the checks that matter most."""

from evenhand.errors import listing, plural
from evenhand.govern.approvals import Board, RoleStatus, role_with_changes
from evenhand.govern.checks import OUT_OF_REACH, LimitCheck, is_within_reach
from evenhand.govern.contrasts import GroupCheck
from evenhand.govern.coverage import ROUNDING
from evenhand.govern.gate import Gate
from evenhand.report.blocks import Banner, Block, Finding, Text
from evenhand.report.limit_words import WORST_FIRST, allowed, amount, limit_name, measured, quantity, standing_name
from evenhand.report.phrasing import capital, more_or_fewer
from evenhand.report.short_groups import every_group
from evenhand.report.two_rankers import worse_served
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

_MOST_FINDINGS = 3
_MOST_IN_BANNER = 5
_MOST_DOUBTS = 3
_ALLOWANCES = ("max_missing_share", "max_dropped_gap")
"""The keys of a policy that say how much may be lacking. Their doubts name them."""
_STATES = {"pass": "is met", "fail": "is broken", "inconclusive": "is not shown to be met"}


def banner(gate: Gate, board: Board | None) -> Banner:
    """The verdict and its cause, then each broken limit, waiver, condition and dissent."""
    words = Vocabulary.of(gate)
    conditions = [*_unmet(gate, words), *_excused(gate, words), *_of_the_board(gate, board)]
    conditions += _of_the_rules(gate, words)
    conditions += worse_served(gate.limits, words)
    if gate.settings.judge == "point":
        conditions.append("The policy judges by the measured value alone, so chance can pass or fail a model.")
    return Banner(gate.verdict, _cause(gate, board), conditions)


def _of_the_rules(gate: Gate, words: Vocabulary) -> list[str]:
    """What the model's files show that no limit does."""
    lines = []
    for rule in gate.rules:
        if rule.differs:
            lines.append(f"The cut-off in {rule.file} depends on {words.by(rule.by)}, which some laws forbid.")
        if rule.fitted_on_evidence:
            lines.append(
                f"The evidence is the very rows that {rule.file} was fitted on, which flatters it. Gate it on other "
                f"{words.people} too."
            )
    return lines + _of_the_replay(gate)


def _of_the_replay(gate: Gate) -> list[str]:
    """What a replay of the rules left open. Where it surely disagrees, each limit has a doubt."""
    if not gate.rules:
        return []
    replay = gate.rules[0].replay
    files = listing(rule.file for rule in gate.rules)
    if replay is None:
        scores = dict.fromkeys(
            f'the score "{rule.score}"' if rule.score else "the policy's score" for rule in gate.rules
        )
        attributes = dict.fromkeys(f'"{name}"' for rule in gate.rules for name in rule.by)
        needed = listing([*scores, *attributes])
        return [f"The decisions were not checked against {files}. That needs {needed} beside them in the evidence."]
    lines = []
    if replay.agrees and replay.differing:
        lines.append(
            f"Decisions that are not those of {files}, as if overridden: {replay.differing:,} of {replay.rows:,}."
        )
    if replay.unchecked:
        lines.append(
            f"Decisions not checked against {files}, for want of a score or a known group: {replay.unchecked:,}."
        )
    return lines


def _cause(gate: Gate, board: Board | None) -> str:
    """The verdict, put down to the board if no limit explains it."""
    if gate.verdict == "pass":
        return _pass(gate, board)
    verdicts = [check.verdict for check in gate.limits if check.counts]
    board_agrees = gate.review is not None and gate.review.verdict == gate.verdict
    if gate.verdict in verdicts or not board_agrees:
        if gate.verdict == "inconclusive":
            return "Inconclusive: the evidence does not show that every binding limit is met."
        broken = verdicts.count("fail")
        return "Fail: a binding limit is broken." if broken == 1 else f"Fail: {broken:,} binding limits are broken."
    if gate.verdict == "fail":
        cause = "Fail: a member of the board dissents."
    elif gate.review and all(role.status == "missing" for role in gate.review.roles):
        cause = "Inconclusive only because nobody on the board has decided yet."
    else:
        cause = "Inconclusive only because the board's approval is not complete and current."
    return f"{cause} Every binding limit is met." if set(verdicts) == {"pass"} else cause


def _pass(gate: Gate, board: Board | None) -> str:
    provisos = []
    if board and any(role.status == "conditions" for role in board.roles):
        provisos.append("on conditions")
    has_waiver = any(check.waived and check.binding for check in gate.limits)
    if has_waiver:
        provisos.append("with a waiver")
    verdict = f"Pass, {listing(provisos)}" if provisos else "Pass"
    if not any(check.counts for check in gate.limits):
        return f"{verdict}: no limit binds, so none had to be met."
    return f"{verdict}: every {'other ' if has_waiver else ''}binding limit is met."


def _against_limit(check: LimitCheck, words: Vocabulary) -> str:
    return f"{capital(measured(check, words))}, and the limit is {allowed(check)}."


def _for_every_group(check: LimitCheck, words: Vocabulary) -> str:
    """The figure of one pair against the limit, and then each other group that is not shown to be inside it."""
    quoted = [check.pair.group, check.pair.against] if check.pair else []
    others = [one for one in check.groups if one.group not in quoted and not _is_only_in_doubt(check, one)]
    sentences = [_against_limit(check, words)]
    for verdict, state in (("fail", "Also outside it"), ("inconclusive", "Not shown to be inside it")):
        if names := every_group(_with_figure(check, one, words) for one in others if one.verdict == verdict):
            sentences.append(f"{state}: {names}.")
    return " ".join(sentences)


def _is_inside(check: LimitCheck, bound: float | None) -> bool:
    if bound is None:
        return False
    return bound >= check.bound.value - ROUNDING if check.bound.is_floor else bound <= check.bound.value + ROUNDING


def _is_only_in_doubt(check: LimitCheck, one: GroupCheck) -> bool:
    """Whether a group's own bound is inside the limit, so that the check's doubts are what hold it back."""
    return bool(check.doubts) and one.pair is not None and _is_inside(check, one.pair.passing_bound)


def _with_figure(check: LimitCheck, one: GroupCheck, words: Vocabulary) -> str:
    name, pair = words.group(one.group), one.pair
    if pair is None or pair.group != one.group or pair.estimate.value is None or check.estimators:
        return name
    return f"{name} ({amount(check, abs(pair.estimate.value))} against {words.group(pair.against)})"


def _unmet(gate: Gate, words: Vocabulary) -> list[str]:
    """The binding limits that are broken or in doubt."""
    unmet = [check for check in _by_importance(gate) if check.counts and check.verdict != "pass"]
    lines = []
    for check in unmet[:_MOST_IN_BANNER]:
        state = "Broken" if check.verdict == "fail" else "Not shown to be met"
        figures = f"{_for_every_group(check, words)}{_rise(check, gate)}"
        lines.append(" ".join([f"{state}: {limit_name(check, words)}.", figures, *_deciding_doubts(check)]))
    if len(unmet) > _MOST_IN_BANNER:
        lines.append(f"Broken or not shown to be met: {len(unmet) - _MOST_IN_BANNER:,} more, in the table of limits.")
    return lines


def _deciding_doubts(check: LimitCheck) -> tuple[str, ...]:
    """The doubts that keep a check from passing, whatever its figure."""
    if check.verdict != "inconclusive" or not check.doubts:
        return ()
    doubts = check.doubts[:_MOST_DOUBTS]
    if _is_inside(check, check.passing_bound):
        inside = f"The {quantity(check)} is inside the limit even allowing for chance, but the data is in doubt."
        return (inside, *doubts)
    return doubts


def _rise(check: LimitCheck, gate: Gate) -> str:
    """A sentence on the limit to the gap's rise, unless that limit is met."""
    most = gate.settings.max_increase
    if most is None or check.incumbent is None:
        return ""
    change = check.incumbent.difference_change
    rule = f"The gap may be at most {check.incumbent.allowing(most)} wider than under the model in use"
    if change.value is None or change.high is None:
        return f" {rule}, and the two cannot be compared."
    if change.high <= most:
        return ""
    if change.value > most:
        return f" {rule}, and is {check.incumbent.sized(change.value)} wider."
    return f" {rule}, and could be {check.incumbent.sized(change.high)} wider."


def _excused(gate: Gate, words: Vocabulary) -> list[str]:
    """Every waiver, and the watched limits that are broken. A waiver covers all the comparisons of its limit."""
    lines = []
    checks = _by_importance(gate)
    for name in dict.fromkeys(check.name for check in checks if check.waived):
        worst = next(check for check in checks if check.name == name and check.waived)
        state = "Broken, but waived" if worst.verdict == "fail" else "Waived"
        lines.append(f"{state}: {limit_name(worst, words)}. {_for_every_group(worst, words)} {_waiver(worst)}")
    watched = [check for check in checks if check.verdict == "fail" and not check.binding and not check.waived]
    for check in watched[:_MOST_IN_BANNER]:
        against = _for_every_group(check, words) + _rise(check, gate)
        lines.append(f"Broken, but only watched: {limit_name(check, words)}. {against}")
    if len(watched) > _MOST_IN_BANNER:
        lines.append(f"Broken, but only watched: {len(watched) - _MOST_IN_BANNER:,} more, in the table of limits.")
    return lines


def _waiver(check: LimitCheck) -> str:
    waiver = check.waiver
    if waiver is None:
        return "This saved result does not record who approved the waiver."
    if waiver.approved_by is None:
        return f"The policy names no approver for the waiver, which lasts until {waiver.expires}: {waiver.reason}"
    return f"{waiver.approved_by} approved the waiver, until {waiver.expires}: {waiver.reason}"


def _of_the_board(gate: Gate, board: Board | None) -> list[str]:
    roles = board.roles if board else ()
    lines = [f"Condition from {role.by} ({role.role}): {role.note}" for role in roles if role.status == "conditions"]
    dissents = [(role.by, role.role, role.note) for role in roles if role.status == "dissent"]
    lines += [f"Dissent from {by} ({role}): {note}" for by, role, note in dissents]
    has_other_dissent = any(role.superseded for role in roles) or any(
        (one.by, one.role, one.note) not in dissents for one in gate.dissents or ()
    )
    if has_other_dissent:
        lines.append("A dissent is on record. It does not count towards this verdict.")
    if gate.review and (waiting := awaited(gate.review)):
        named = [_with_reason(role) for role in roles if role.role in waiting]
        lines.append(f"No current decision from: {listing(named, 20)}.")
    return lines


def _with_reason(role: RoleStatus) -> str:
    """A role, with why its record does not count, if it has one."""
    if role.status == "expired":
        return f"{role.role} (it expired after {role.next_review})"
    if role.status == "postdated":
        return f"{role.role} (it is dated after today)"
    return role_with_changes(role)


def awaited(board: Board) -> list[str]:
    """The roles that have no current decision on this policy, model and evidence."""
    return [role.role for role in board.roles if role.status not in ("approve", "conditions", "dissent")]


def _by_importance(gate: Gate) -> list[LimitCheck]:
    """What stops a release comes first. Among equals, whole groups lead, and then figures outside their limits."""

    def rank(check: LimitCheck) -> tuple[bool, bool, int, int, bool]:
        verdict = WORST_FIRST.index(check.verdict)
        return check.verdict == "pass", not check.counts, verdict, len(check.by), not _is_measured_outside(check)

    return sorted(gate.limits, key=rank)


def _is_measured_outside(check: LimitCheck) -> bool:
    """Whether the figure that a card would quote is outside the limit."""
    value = (check.pair or check).estimate.value
    if value is None:
        return False
    if check.bound.kind == "max_difference":
        value = abs(value)
    return value < check.bound.value if check.bound.is_floor else value > check.bound.value


def findings(gate: Gate, *, passes: bool = True) -> list[Block]:
    """A card for each of the few checks that matter most. Those that pass get one only if all do."""
    words = Vocabulary.of(gate)
    ordered = _by_importance(gate)
    checks = [check for check in ordered if check.verdict != "pass"] or (ordered if passes else [])
    shown: list[LimitCheck] = []
    for check in checks:
        if len(shown) < _MOST_FINDINGS and not any(_repeats(check, other) for other in shown):
            shown.append(check)
    blocks: list[Block] = [_finding(check, gate, words) for check in shown]
    # The banner has every other check that does not pass.
    unsaid = [one for one in checks if one.verdict == "inconclusive" and not one.counts and one not in shown]
    if unsaid:
        names = listing((standing_name(check, words) for check in unsaid), _MOST_IN_BANNER)
        blocks.append(Text(f"Also not shown to be met, and in the table of limits: {names}."))
    return blocks


def next_step(gate: Gate) -> Text:
    """What the verdict asks of the reader."""
    verdicts = {check.verdict for check in gate.limits if check.counts}
    if gate.verdict == "pass":
        has_conditions = gate.review and any(role.status == "conditions" for role in gate.review.roles)
        proviso = ", on the board's conditions" if has_conditions else ""
        step = f"the policy allows a release{proviso}. Keep checking the same limits once the model is in use."
    elif "fail" in verdicts:
        step = (
            "do not release this model. Look for an alternative with a smaller gap, and run the gate on that. If the "
            "gap is justified, the policy can record a waiver, with its reason and an end date."
        )
    elif gate.verdict == "fail":
        step = "do not release this model until the dissent is answered, and that role has decided again."
    elif "inconclusive" in verdicts:
        step = f"hold the release. {_to_settle(gate)} Then run the gate again."
    else:
        step = "hold the release until each role on the board has a current decision."
    return Text(f"Next step: {step}")


def _to_settle(gate: Gate) -> str:
    """What would settle the inconclusive checks: their doubts, their figures, or both."""
    unsettled = [check for check in gate.limits if check.counts and check.verdict == "inconclusive"]
    doubts = " ".join(doubt for check in unsettled for doubt in check.doubts)
    if not doubts:
        return "Add data or narrow the gap."
    sentences = ["Clear up the doubts about the data: no limit passes while it has one."]
    if keys := [key for key in _ALLOWANCES if key in doubts]:
        sentences.append(
            f"Find what is missing or was left out, or raise {listing(keys)} under [gate] in the policy if you can "
            "defend that."
        )
    if any(_needs_a_better_figure(check, gate) for check in unsettled):
        sentences.append("Also add data or narrow the gap.")
    return " ".join(sentences)


def _needs_a_better_figure(check: LimitCheck, gate: Gate) -> bool:
    """Whether a check would not pass even without its doubts."""
    is_outside = check.passing_bound is not None and not _is_inside(check, check.passing_bound)
    return is_outside or not check.doubts or bool(_rise(check, gate))


def _repeats(check: LimitCheck, other: LimitCheck) -> bool:
    """Whether two checks are about one rate of the same people, or of a slice of them."""
    if check.pair is None or other.pair is None or check.pair.metric != other.pair.metric:
        return False
    group, other_group = check.pair.group.items(), other.pair.group.items()
    return group <= other_group or other_group <= group


def _finding(check: LimitCheck, gate: Gate, words: Vocabulary) -> Finding:
    title = f"{standing_name(check, words)} {_STATES[check.verdict]}"
    certainty = _certainty(check, gate)
    sides = check.rates if check.pair else ()
    values = [side.rate.value for side in sides if side.rate.value is not None]
    if check.pair is None or len(values) < 2:
        return Finding(_against_limit(check, words), certainty=certainty, title=title, tone=check.verdict)
    metric = check.pair.metric
    contrast = words.contrast(metric, sides[0].group, values[0], sides[1].group, values[1])
    figure = amount(check, abs(check.pair.estimate.value or 0))
    return Finding(
        f"{contrast}. The {quantity(check)} is {figure}, and the limit is {allowed(check)}.",
        rates=[(words.group(side.group), side.rate) for side in sides],
        affected=_affected(check, gate, words, values[0] - values[1]),
        certainty=certainty,
        title=title,
        measure=words.heading(metric),
        tone=check.verdict,
    )


def _affected(check: LimitCheck, gate: Gate, words: Vocabulary, gap: float) -> str:
    """The gap as a number of people in the data."""
    assert check.pair is not None
    own, other = check.rates
    has_repeats = gate.settings.id is not None and gate.people != gate.n
    counted = plural(own.among, "row") if has_repeats else words.count(own.among)
    size = round(abs(gap) * own.among)
    event = words.event(check.pair.metric) or ""
    how_many = f"about {size:,} {more_or_fewer(event, is_more=gap > 0)}" if size else f"no fewer or more were {event}"
    text = (
        f"The rate for {words.group(own.group)} is taken over {counted}. Of them, {how_many} "
        f"than at the rate for {words.group(other.group)}."
    )
    if gate.settings.weight:
        text += " This applies the weighted rates to the sample, and is no count of the population."
    return f"{text} A person may have several rows." if has_repeats else text


def _certainty(check: LimitCheck, gate: Gate) -> str:
    """The bound that decides, then whatever else holds the check back."""
    floor, limit = check.bound.is_floor, check.bound.value
    passing, failing = check.passing_bound, check.failing_bound
    noun = quantity(check)
    sentences = []
    if failing is not None and (failing < limit if floor else failing > limit):
        side = "at most" if floor else "at least"
        sentences.append(f"Allowing for chance, the {noun} is {side} {amount(check, failing)}: outside the limit.")
    elif passing is not None:
        is_inside = _is_inside(check, passing)
        sentences.append(
            f"Allowing for chance, the worst {noun} could be as {'low' if floor else 'high'} as "
            f"{amount(check, passing)}, which is {'inside' if is_inside else 'outside'} the limit."
        )
    elif check.estimate.value is None and check.estimate.reason not in (None, WITHHELD, *check.doubts):
        sentences.append(f"{capital(check.estimate.reason or '').removesuffix('.')}.")
    if check.more_people is not None and not check.doubts and gate.settings.id is None:
        outlook = f"If the rates held, about {check.more_people:,} more people would settle it."
        sentences.append(outlook if is_within_reach(check.more_people, gate.n) else OUT_OF_REACH)
    return " ".join([*sentences, *check.doubts]) + _rise(check, gate)


def scope(gate: Gate) -> Text:
    """How many checks there were, and what none of them looked at."""
    words = Vocabulary.of(gate)
    verdicts = [check.verdict for check in gate.limits]
    names = {"fail": "failed", "inconclusive": "inconclusive", "pass": "passed"}
    counts = [f"{verdicts.count(verdict):,} {name}" for verdict, name in names.items() if verdict in verdicts]
    attributes = list(dict.fromkeys(name for check in gate.limits for name in check.by))
    text = f"Checks: {listing(counts)}. Groups were compared by {words.by(attributes)} only."
    if len(attributes) > 1 and all(len(check.by) == 1 for check in gate.limits):
        text += " Intersections were not checked."
    small = dict.fromkeys(words.group(one.group) for check in gate.limits for one in check.too_small)
    if small:
        text += f" Too small to judge: {listing(small)}."
    return Text(text, "quiet")
