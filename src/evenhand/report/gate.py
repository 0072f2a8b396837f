"""The layout of a gate's verdict."""

import functools
from dataclasses import replace

from evenhand.errors import listing, plural
from evenhand.govern.approvals import Board, RoleStatus
from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import PairCheck
from evenhand.govern.gate import Gate
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.data_notes import plain_notes
from evenhand.report.gate_opening import banner, findings, next_step, scope
from evenhand.report.gate_plot import limits_plot
from evenhand.report.gate_sheets import gate_sheets
from evenhand.report.limit_words import WORST_FIRST, allowed, figure, limit_name, limit_terms, measured, standing_name
from evenhand.report.phrasing import UNDEFINED, Style, capital, points, provenance, with_interval
from evenhand.report.two_rankers import ranker_sections
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import Sheet

_STATUS_WORDS = {
    "approve": "approved",
    "conditions": "approved with conditions",
    "dissent": "dissents",
    "missing": "not yet decided",
}


def layout(gate: Gate) -> Document:
    """The verdict and the checks that matter most, then every limit, and the board."""
    blocks: list[Block] = [Section("Limits", limit_blocks(gate))]
    if gate.review:
        blocks.append(Section("The board's decisions", board_blocks(gate.review)))
    elif gate.dissents:
        items = [f"{capital(one.role)}: {one.by} dissented on {one.date}: {one.note}" for one in gate.dissents]
        blocks.append(Section("The board's decisions", [Text("The policy does not require a review."), Items(items)]))
    return Document(
        "Release gate",
        f'May "{gate.model}" be released? Judged on {sample_of(gate)}, on {gate.date}.',
        [*blocks, *plain_notes(gate), Only("page", [provenance(gate)])],
        opening=[banner(gate, gate.review), next_step(gate), *findings(gate), scope(gate)],
        reading_line=reading_line(gate),
        terms=limit_terms(gate.limits, Vocabulary.of(gate)),
    )


def reading_line(gate: Gate) -> str:
    """Which decision was taken as the good one, on which every verdict rests."""
    words = Vocabulary.of(gate)
    if gate.settings.task:
        return "The figures rest on how each column was understood."
    return f"Being {words.favoured} was taken as good for the person."


def sheets(gate: Gate) -> list[Sheet]:
    """The tables of its workbook."""
    return gate_sheets(gate)


def sample_of(gate: Gate) -> str:
    """How many people were judged, and in how many rows if they have an id. The creators' side counts impressions."""
    if gate.settings.task == "creators":
        return plural(gate.n, "impression")
    words = Vocabulary.of(gate)
    if gate.settings.id is None:
        return words.count(gate.n)
    if gate.people is None:
        return plural(gate.n, "row")
    return f"{plural(gate.n, 'row')} of {words.count(gate.people)}"


def limit_blocks(gate: Gate) -> list[Block]:
    """Every check in a table and a chart, then in full, then group by group."""
    words = Vocabulary.of(gate)
    blocks: list[Block] = [Only("page", [_limits_table(gate, words), limits_plot(gate.limits, words)])]
    # The size of a group that is too small to judge may be one that a page withholds.
    in_full = Items([_check_text(check, words, with_sizes=False) for check in gate.limits])
    with_sizes = Items([_check_text(check, words, with_sizes=True) for check in gate.limits])
    by_group = [_group_section(check, gate, words) for check in gate.limits if _has_several_pairs(check)]
    folded = [
        replace(section, folded=True) for section in (Section("How each verdict was reached", [in_full]), *by_group)
    ]
    blocks += [Only("page", folded), Only("terminal", [with_sizes, *by_group])]
    for check in gate.limits:
        blocks += ranker_sections(check, limit_name(check, words), words)
    if gate.settings.probabilities:
        blocks.append(Text(NEITHER_NEED_BE_RIGHT))
    return blocks


def _limits_table(gate: Gate, words: Vocabulary) -> Table:
    rows = [
        [standing_name(check, words), check.verdict, capital(measured(check, words)), allowed(check)]
        for check in sorted(gate.limits, key=lambda check: WORST_FIRST.index(check.verdict))
    ]
    caption = "Every check, the worst first. Of a gap, it gives the two groups for which the evidence is strongest."
    return Table(["Limit", "Verdict", "What was measured", "Allowed"], rows, caption, labels=4)


def _check_text(check: LimitCheck, words: Vocabulary, *, with_sizes: bool) -> str:
    text = f"{standing_name(check, words)}: {check.verdict}. {check.text}"
    if check.too_small:
        groups = [
            words.group(small.group) + (f" ({small.people or small.n:,})" if with_sizes else "")
            for small in check.too_small
        ]
        text += f" Too small to judge: {listing(groups, 30)}."
    return text


def _has_several_pairs(check: LimitCheck) -> bool:
    """Whether there is more to say of the groups than the check's own sentence does."""
    return len(check.groups) + bool(check.reference) > 2


def _group_section(check: LimitCheck, gate: Gate, words: Vocabulary) -> Section:
    """Each group's verdict under one limit, the worst first."""
    groups = sorted(check.groups, key=lambda one: WORST_FIRST.index(one.verdict))
    is_ratio = check.bound.kind == "min_ratio"
    style = points if check.in_points else _figure
    rows = []
    for one in groups:
        row = [words.group(one.group), one.verdict, "", f"{one.people or one.n:,}", UNDEFINED, UNDEFINED]
        if one.pair is not None:
            bound = _deciding_bound(
                one.pair, functools.partial(figure, check), failed=one.verdict == "fail", is_ratio=is_ratio
            )
            row[2] = _pair_name(one.pair, check, words)
            row[4:] = [with_interval(one.pair.estimate, style), bound]
        rows.append(row)
    unit = "Rows" if gate.settings.id and (gate.people is None or check.estimators) else "People"
    difference = "Difference, in points" if check.in_points else "Difference"
    header = ["Group", "Verdict", "Decided by", unit, "Ratio" if is_ratio else difference, "Deciding bound"]
    if check.reference:
        caption = f"Each group is held against {words.group(check.reference)}."
    else:
        caption = "A gap counts against the lower group. Where no gap is established, the doubt is the smaller group's."
    if check.subject:
        caption += f" The gap is in {check.subject}, after allowing for {words.by(check.factors)}."
    elif check.metric:
        caption += f" A pair is compared in the {words.name(check.metric)}, unless it names another metric."
    if check.estimators:
        caption += " Each figure is the worse of the two estimators', and its interval spans both. Sizes are expected."
    return Section(f"{limit_name(check, words)}, for each group", [Table(header, rows, caption, labels=3)])


def _pair_name(pair: PairCheck, check: LimitCheck, words: Vocabulary) -> str:
    name = f"{words.group(pair.group)} against {words.group(pair.against)}"
    if pair.metric != check.metric:
        name += f" in the {words.name(pair.metric)}"
    return f"{name} within {words.group(pair.stratum)}" if pair.stratum else name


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
