"""The layout of a gate's verdict."""

from evenhand.errors import listing, plural
from evenhand.govern.approvals import Board, RoleStatus
from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import PairCheck
from evenhand.govern.gate import Gate
from evenhand.govern.judging import metric_title, pair_name
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.gate_plot import check_name as check_name
from evenhand.report.gate_plot import limits_plot
from evenhand.report.gate_sheets import gate_sheets
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import UNDEFINED, Style, capital, notes, points, provenance, with_interval
from evenhand.workbook import Sheet

HEADLINES = {
    "pass": "Pass: every binding limit is met.",
    "fail": "Fail: a binding limit is broken.",
    "inconclusive": "Inconclusive: the evidence does not show that every binding limit is met.",
}
_STATUS_WORDS = {"approve": "approved", "conditions": "approved with conditions"}
_WORST_FIRST = ("fail", "inconclusive", "pass")


def layout(gate: Gate) -> Document:
    """The verdict, each limit as a sentence, and the board."""
    blocks: list[Block] = [headline(gate, gate.review), Section("Limits", limit_blocks(gate))]
    if gate.review:
        blocks.append(Section("Review", board_blocks(gate.review)))
    elif gate.dissents:
        items = [f"{capital(one.role)}: {one.by} dissented on {one.date}: {one.note}" for one in gate.dissents]
        blocks.append(Section("Review", [Text("The policy does not require a review."), Items(items)]))
    subtitle = f"{gate.model}, on {sample_of(gate)}, on {gate.date}."
    return Document("Release gate", subtitle, [*blocks, *notes(gate), Only("page", [provenance(gate)])])


def sheets(gate: Gate) -> list[Sheet]:
    """The tables of its workbook."""
    return gate_sheets(gate)


def sample_of(gate: Gate) -> str:
    """How many people were judged, and in how many rows if they have an id."""
    if gate.settings.id is None:
        return plural(gate.n, "person", "people")
    if gate.people is None:
        return plural(gate.n, "row")
    return f"{plural(gate.n, 'row')} of {plural(gate.people, 'person', 'people')}"


def headline(gate: Gate, board: Board | None) -> Text:
    """The gate's verdict and its cause, with what the verdict leaves out."""
    sentences = [_cause(gate)]
    excused = [check for check in gate.limits if check.verdict == "fail" and not check.counts]
    for words, waived in (("Broken, but only watched", False), ("Broken, but waived", True)):
        broken = [f"{title_of(check.name)} by {by_name(check.by)}" for check in excused if check.waived == waived]
        if broken:
            sentences.append(f"{words}: {listing(broken)}.")
    roles = board.roles if board else ()
    has_dissent = gate.dissents or any(role.status == "dissent" or role.superseded for role in roles)
    if has_dissent and gate.verdict != "fail":
        sentences.append("A dissent is on record.")
    return Text(" ".join(sentences), gate.verdict)


def _cause(gate: Gate) -> str:
    """The verdict, put down to the board if no limit explains it."""
    of_limits = {check.verdict for check in gate.limits if check.counts}
    board_agrees = gate.review is not None and gate.review.verdict == gate.verdict
    if gate.verdict == "pass" or gate.verdict in of_limits or not board_agrees:
        return HEADLINES[gate.verdict]
    if gate.verdict == "fail":
        cause = "Fail: a member of the board dissents."
    else:
        cause = "Inconclusive: the board's approval is not complete and current."
    if of_limits == {"pass"}:
        cause += " Every binding limit is met."
    return cause


def limit_blocks(gate: Gate) -> list[Block]:
    """Each check in words, and against its limit in a plot."""
    blocks: list[Block] = []
    if gate.settings.judge == "point":
        warning = "This policy judges by the point estimate, so chance alone can pass or fail a model."
        blocks.append(Text(warning, "inconclusive"))
    blocks.append(Items([_check_text(check) for check in gate.limits]))
    if gate.settings.probabilities:
        blocks.append(Text(NEITHER_NEED_BE_RIGHT))
    blocks += [_group_section(check, gate) for check in gate.limits if _has_several_pairs(check)]
    blocks.append(limits_plot(gate.limits))
    return blocks


def _check_text(check: LimitCheck) -> str:
    name = check_name(check)
    if check.waived:
        name += " (waived)"
    elif not check.binding:
        name += " (only watched)"
    text = f"{name}: {check.verdict}. {check.text}"
    if check.too_small:
        groups = [f"{group_name(small.group)} ({small.people or small.n:,})" for small in check.too_small]
        text += f" Too small to judge: {listing(groups, 30)}."
    return text


def _has_several_pairs(check: LimitCheck) -> bool:
    """Whether there is more to say of the groups than the check's own sentence does."""
    return len(check.groups) + bool(check.reference) > 2


def _group_section(check: LimitCheck, gate: Gate) -> Section:
    """Each group's verdict under one limit, the worst first."""
    groups = sorted(check.groups, key=lambda one: _WORST_FIRST.index(one.verdict))[:PAGE_ROWS]
    is_ratio = check.bound.kind == "min_ratio"
    style = points if check.in_points else _figure
    rows = []
    for one in groups:
        row = [group_name(one.group), one.verdict, "", f"{one.people or one.n:,}", UNDEFINED, UNDEFINED]
        if one.pair is not None:
            bound = _deciding_bound(one.pair, style, failed=one.verdict == "fail", is_ratio=is_ratio)
            row[2] = pair_name(one.pair, gate.settings.favorable, check.metric)
            row[4:] = [with_interval(one.pair.estimate, style), bound]
        rows.append(row)
    unit = "Rows" if gate.settings.id and (gate.people is None or check.estimators) else "People"
    difference = "Difference, in points" if check.in_points else "Difference"
    header = ["Group", "Verdict", "Decided by", unit, "Ratio" if is_ratio else difference, "Deciding bound"]
    if check.reference:
        caption = f"Each group is held against {group_name(check.reference)}."
    else:
        caption = "A gap counts against the lower group. Where no gap is established, the doubt is the smaller group's."
    metric = metric_title(check.metric or "", gate.settings.favorable)
    if check.subject:
        caption += f" The gap is in {check.subject}, after allowing for {listing(check.factors, 40)}."
    else:
        caption += f" A pair is compared in the {metric}, unless it names another metric."
    if check.estimators:
        caption += " Each figure is the worse of the two estimators', and its interval spans both. Sizes are expected."
    return Section(f"{check_name(check)}, for each group", [Table(header, rows, caption, labels=3)])


def _deciding_bound(pair: PairCheck, style: Style, *, failed: bool, is_ratio: bool) -> str:
    """What the evidence shows of a pair's ratio or difference, signed as its estimate is."""
    bound = pair.failing_bound if failed else pair.passing_bound
    if bound is None:
        return UNDEFINED
    if is_ratio:
        return f"{'at most' if failed else 'at least'} {style(bound)}"
    if pair.side == "below":
        return f"{'at most' if failed else 'at least'} {style(-bound)}"
    size = f"{'at least' if failed else 'at most'} {style(bound)}"
    return size if pair.side == "above" else f"{size} in size"


def _figure(value: float) -> str:
    return f"{value:z.3f}"


def board_blocks(board: Board) -> list[Block]:
    """Where each role stands."""
    table = Table(["Role", "Status", "By", "Date", "Next review"], [_role_row(role) for role in board.roles], labels=5)
    blocks: list[Block] = [Text(board.text), table]
    remarks = [f"{capital(role.role)}: {role.note}" for role in board.roles if role.note]
    for role in board.roles:
        for old in role.superseded or ():
            about = "" if old.same_version else ", on another policy, model or evidence"
            remarks.append(f"{capital(role.role)}, superseded: {old.by} dissented on {old.date}{about}: {old.note}")
    if remarks:
        blocks.append(Items(remarks))
    return blocks


def _role_row(role: RoleStatus) -> list[str]:
    status = _STATUS_WORDS.get(role.status, role.status)
    return [capital(role.role), status, role.by or "", role.date or "", role.next_review or ""]
