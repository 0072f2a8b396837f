"""The layout of a search for matched files."""

from evenhand.assess.matching.results import GroupMatches, MatchCount, MatchedFiles, MatchRule
from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import notes, percent, provenance, span, with_interval
from evenhand.report.sheets import Row, estimate_cells, left_out_sheets, sheet_of_rows
from evenhand.workbook import PERCENT, Sheet

_MOST_FINDINGS = 20
_NO_PROOF = (
    "A match is a reason to read two files, and no proof of unequal treatment: they may differ in what the data does "
    "not hold, and matches arise under even-handed decisions too. Whether a gap remains after the factors is a "
    "question for evenhand adjusted."
)
_HOW_TO_COMPARE = (
    "Shares are of the files searched, and their intervals take the accepted files as given. More accepted files give "
    "more matches, and so do turned-down files that are closer to the line, so the shares are no test of "
    "treatment, either way."
)


def layout(result: MatchedFiles) -> Document:
    """How many files have a match, the searches to hold that against, and what counted as alike."""
    level = f"{100 * result.settings.confidence:g}%"
    blocks: list[Block] = [
        _findings(result, level),
        Section("Each search", [_searches(result)]),
        Section("What counted as alike", [_rules(result)]),
    ]
    subtitle = f"{plural(result.files or result.rows, 'file')}. Ranges in brackets are {level} intervals."
    return Document("Matched files", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def sheets(result: MatchedFiles) -> list[Sheet]:
    """The tables of its workbook, with a row for each search."""
    shares = ["Share matched", "Share matched, low", "Share matched, high"]
    header = ["Turned down", "Sought among accepted", "Files", "Searched", "Accepted files", "Matched", *shares]
    if result.settings.better:
        strong_shares = ["Share as strong", "Share as strong, low", "Share as strong, high"]
        header += ["At least as strong", *strong_shares]
        shares += strong_shares
    rows = []
    for count in _counts(result):
        row: list[object] = [group_name(count.group), group_name(count.among)]
        row += [count.turned_down, count.searched, count.accepted, count.matched, *estimate_cells(count.share)]
        if count.as_strong_share is not None:
            row += [count.as_strong, *estimate_cells(count.as_strong_share)]
        rows.append(row)
    searches = Sheet("Searches", header, rows, _HOW_TO_COMPARE, dict.fromkeys(shares, PERCENT), labels=2)
    rules: list[Row] = [
        {
            "Column": rule.name,
            "A match is": _allowed(rule),
            "Tolerance (in the column's units)": rule.tolerance,
            "Better": rule.better,
            "Files with a blank": rule.missing,
        }
        for rule in result.rules
    ]
    return [searches, sheet_of_rows("What counted as alike", rules, _rules(result).caption), *left_out_sheets(result)]


def _findings(result: MatchedFiles, level: str) -> Section:
    leading = sorted(result.groups, key=lambda entry: -entry.review.matched)[:_MOST_FINDINGS]
    blocks: list[Block] = [Items([_finding(entry, level) for entry in leading]), Text(_NO_PROOF)]
    if result.pairs_written is None:
        blocks.append(Text("The pairs are people's rows, and are written only to a file named with --out.", "quiet"))
    else:
        blocks.append(Text(f"The file for review has {plural(result.pairs_written, 'pair')}.", "quiet"))
    return Section("Findings", blocks)


def _finding(entry: GroupMatches, level: str) -> str:
    review, name, reference = entry.review, group_name(entry.group), group_name(entry.reference)
    if review.share.value is None:
        return f"{name}, against {reference}: no search was possible. {review.share.reason}"
    text = (
        f"{name}: {review.matched:,} of {plural(review.searched, 'turned-down file')} had a match among "
        f"{_pool(review)} ({percent(review.share.value)}, {level} interval {span(review.share)})."
    )
    if review.as_strong is not None:
        text += f" In {review.as_strong:,}, the turned-down file was at least as strong as a match."
    if unsearched := review.turned_down - review.searched:
        text += f" Another {unsearched:,} lacked a value, and could not be matched."
    if entry.mirror.share.value is not None:
        text += (
            f" Of the turned-down files of {reference}, {_share(entry.mirror.share)} had a match among "
            f"{_pool(entry.mirror)}, and {_share(entry.within_reference.share)} among those of their own group."
        )
    return text


def _pool(count: MatchCount) -> str:
    """With its size, since that alone can set two shares apart."""
    return f"the {plural(count.accepted, 'accepted file')} of {group_name(count.among)}"


def _share(share: Estimate) -> str:
    return percent(share.value or 0)


def _counts(result: MatchedFiles) -> list[MatchCount]:
    """Each group's search and its mirror, then each reference's search within itself."""
    within = {tuple(entry.reference): entry.within_reference for entry in result.groups}
    return [count for entry in result.groups for count in (entry.review, entry.mirror)] + list(within.values())


def _searches(result: MatchedFiles) -> Table:
    header = ["Turned down", "Sought among", "Searched", "Accepted", "Matched"]
    if result.settings.better:
        header.append("At least as strong")
    counts = _counts(result)
    rows = []
    for count in counts[:PAGE_ROWS]:
        row = [group_name(count.group), group_name(count.among), f"{count.searched:,}", f"{count.accepted:,}"]
        row.append(with_interval(count.share))
        if count.as_strong_share is not None:
            row.append(with_interval(count.as_strong_share))
        rows.append(row)
    caption = _HOW_TO_COMPARE
    if len(counts) > PAGE_ROWS:
        caption += f" The first {PAGE_ROWS} of {len(counts):,} searches; the workbook (--xlsx) has them all."
    return Table(header, rows, caption, labels=2)


def _rules(result: MatchedFiles) -> Table:
    settings = result.settings
    rows = [[rule.name, _allowed(rule), rule.better or "", f"{rule.missing:,}"] for rule in result.rules]
    sentences = []
    if any(rule.tolerance and not rule.stated for rule in result.rules):
        sentences.append(
            f"A tolerance marked * is {settings.max_distance:g} standard deviations; --tolerance sets your own."
        )
    if settings.better:
        sentences.append('"At least as strong" covers only the factors that have a better direction.')
    if settings.keep_missing:
        sentences.append(f"A blank matches a blank in {listing(settings.keep_missing, 40)}.")
    if any(rule.missing and rule.name not in settings.keep_missing for rule in result.rules):
        sentences.append("A file with a blank matches nothing, unless --keep-missing names that column.")
    return Table(["Column", "A match is", "Better", "Blank"], rows, " ".join(sentences), labels=3)


def _allowed(rule: MatchRule) -> str:
    if rule.tolerance is None:
        return "the same"
    if rule.stated:
        return f"within {rule.tolerance:,.12g}"
    return f"within {float(f'{rule.tolerance:.3g}'):,.12g}*"
