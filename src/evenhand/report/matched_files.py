"""The layout of a search for matched files."""

from collections.abc import Sequence

from evenhand.assess.matching.results import GroupMatches, MatchCount, MatchedFiles, MatchRule
from evenhand.errors import plural
from evenhand.metrics.table import group_name
from evenhand.report.blocks import Banner, Block, Document, Finding, Items, Only, Section, Table, Term, Text
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.phrasing import capital, percent, provenance, with_interval
from evenhand.report.rate_gaps import MOST_CARDS
from evenhand.report.sheets import Row, estimate_cells, left_out_sheets, sheet_of_rows
from evenhand.report.short_groups import some_groups
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import PERCENT, Sheet

_SEARCHES = "Each search"
_NO_PROOF = (
    "A match is a reason to read two files, and no proof of unequal treatment: they may differ in what the data does "
    "not hold, and matches arise under even-handed decisions too."
)
_HOW_TO_COMPARE = (
    "Shares are of the files searched, and their intervals take the accepted files as given. More accepted files give "
    "more matches, and so do turned-down files that are closer to the line, so the shares are no test of "
    "treatment, either way."
)


def layout(result: MatchedFiles) -> Document:
    """How many files have a match, the searches to hold that against, and what counted as alike."""
    words = Vocabulary.of(result)
    leading = sorted(result.groups, key=lambda entry: -entry.review.matched)
    cards = [_card(result, words, entry) for entry in leading[:MOST_CARDS]]
    opening: list[Block] = [_banner(result, words, leading), *cards]
    if len(leading) > len(cards):
        rest = plural(len(leading) - len(cards), "more group is", "more groups are")
        opening.append(Text(f'{rest} under "{_SEARCHES}".', "quiet"))
    blocks: list[Block] = [
        Section(_SEARCHES, [_searches(result, words)]),
        Section("What counted as alike", [_rules(result, words)]),
        Only("terminal", [Items(_advice(result))]),
        *plain_notes(result),
        Only("page", [provenance(result)]),
    ]
    subtitle = (
        f"{plural(result.files or result.rows, 'file')}. Turned down means {words.unfavoured}. Ranges in brackets are "
        f"{100 * result.settings.confidence:g}% intervals."
    )
    match = Term("Match", 'An accepted file that is like a turned-down one, as set out under "What counted as alike".')
    return Document("Matched files", subtitle, blocks, reading_line=READING_LINE, opening=opening, terms=[match])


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
    caption = _rules(result, Vocabulary.of(result)).caption
    return [searches, sheet_of_rows("What counted as alike", rules, caption), *left_out_sheets(result)]


def _banner(result: MatchedFiles, words: Vocabulary, leading: Sequence[GroupMatches]) -> Banner:
    """The group with the most matches. Groups of several attributes overlap, so their counts are not added."""
    conditions = [_where_the_files_are(result), _NO_PROOF]
    if not any(entry.review.share.value is not None for entry in leading):
        return Banner("inconclusive", "No search was possible for any group shown.")
    first, *others = leading
    if not first.review.matched:
        caveat = "That does not show equal treatment: the stricter the rules for a match, the fewer are found."
        return Banner("", "No turned-down file of the groups shown has a match among the accepted ones.", [caveat])
    files = plural(first.review.matched, "turned-down file")
    sentence = (
        f"To review: {files} in the group {words.group(first.group)}, with a match among the accepted files in the "
        f"group {words.group(first.reference)}."
    )
    if more := [words.group(entry.group) for entry in others if entry.review.matched]:
        sentence += f" There are also matches for {some_groups(more)}."
    return Banner("", sentence, conditions)


def _where_the_files_are(result: MatchedFiles) -> str:
    private = "This page does not name the files, as they are people's own records."
    if result.pairs_written is None:
        return f"{private} No list was saved: ask whoever ran this report to run it again and save one."
    pairs = plural(result.pairs_written, "pair")
    return f"{private} Ask whoever ran this report for the separate file for review, which has {pairs}."


def _strength_rests_on(result: MatchedFiles, words: Vocabulary) -> str:
    """The factors behind "at least as strong"."""
    ranked = [rule.name for rule in result.rules if rule.better]
    if len(ranked) == len(result.rules):
        return f"on {words.by(ranked)}"
    return f"on {words.by(ranked)} alone ({len(ranked):,} of the {len(result.rules):,} factors)"


def _card(result: MatchedFiles, words: Vocabulary, entry: GroupMatches) -> Finding:
    review, name, reference = entry.review, words.group(entry.group), words.group(entry.reference)
    title = f"{capital(name)} against {reference}"
    if review.share.value is None:
        return Finding(f"No search was possible. {review.share.reason}", title=title)
    sentence = (
        f"{review.matched:,} of {plural(review.searched, 'turned-down file')} ({percent(review.share.value)}) had a "
        f"match among {_pool(words, review)}."
    )
    if entry.mirror.share.value is not None:
        sentence += (
            f" Of the turned-down files of {reference}, {percent(entry.mirror.share.value)} had a match among "
            f"{_pool(words, entry.mirror)}."
        )
    affected = f"{plural(review.matched, 'file')} to read."
    if review.as_strong is not None:
        factors = _strength_rests_on(result, words)
        affected += f" In {review.as_strong:,}, the turned-down file was at least as strong as a match, {factors}."
    if unsearched := review.turned_down - review.searched:
        affected += f" Another {unsearched:,} lacked a value, and could not be matched."
    certainty = "The shares are no test of treatment, either way."
    if entry.within_reference.share.value is not None:
        certainty += (
            f" Matches arise anyway: {percent(entry.within_reference.share.value)} of the turned-down files of "
            f"{reference} had one in their own group."
        )
    searches = (review, entry.mirror, entry.within_reference)
    shares = [(f"{words.group(count.group)} among {words.group(count.among)}", count.share) for count in searches]
    return Finding(sentence, shares, affected, certainty, title, "Turned-down files with a match")


def _pool(words: Vocabulary, count: MatchCount) -> str:
    """With its size, since that alone can set two shares apart."""
    return f"the {plural(count.accepted, 'accepted file')} of {words.group(count.among)}"


def _advice(result: MatchedFiles) -> list[str]:
    advice = ["Whether a gap remains after the factors is a question for evenhand adjusted."]
    if result.pairs_written is None:
        advice.append("The pairs are people's rows, and are written only to a file named with --out.")
    if any(rule.tolerance and not rule.stated for rule in result.rules):
        advice.append("--tolerance sets your own tolerance for a column.")
    if _has_unmatched_blanks(result):
        advice.append("--keep-missing lets a blank match a blank in a column.")
    return advice


def _has_unmatched_blanks(result: MatchedFiles) -> bool:
    return any(rule.missing and rule.name not in result.settings.keep_missing for rule in result.rules)


def _counts(result: MatchedFiles) -> list[MatchCount]:
    """Each group's search and its mirror, then each reference's search within itself."""
    within = {tuple(entry.reference): entry.within_reference for entry in result.groups}
    return [count for entry in result.groups for count in (entry.review, entry.mirror)] + list(within.values())


def _searches(result: MatchedFiles, words: Vocabulary) -> Table:
    header = ["Turned down", "Sought among", "Searched", "Accepted", "Matched"]
    if result.settings.better:
        header.append("At least as strong")
    rows = []
    for count in _counts(result):
        row = [words.group(count.group), words.group(count.among), f"{count.searched:,}", f"{count.accepted:,}"]
        row.append(with_interval(count.share))
        if count.as_strong_share is not None:
            row.append(with_interval(count.as_strong_share))
        rows.append(row)
    return Table(header, rows, _HOW_TO_COMPARE, labels=2)


def _rules(result: MatchedFiles, words: Vocabulary) -> Table:
    settings = result.settings
    rows = [[words.column(rule.name), _allowed(rule), rule.better or "", f"{rule.missing:,}"] for rule in result.rules]
    sentences = []
    if any(rule.tolerance and not rule.stated for rule in result.rules):
        sentences.append(f"A tolerance marked * is {settings.max_distance:g} standard deviations.")
    if settings.better:
        sentences.append('"At least as strong" covers only the factors that have a better direction.')
    if settings.keep_missing:
        sentences.append(f"A blank matches a blank in {words.by(settings.keep_missing)}.")
    if _has_unmatched_blanks(result):
        sentences.append(f"A file with {'any other' if settings.keep_missing else 'a'} blank matches nothing.")
    return Table(["Factor", "A match is", "Better", "Blank"], rows, " ".join(sentences), labels=3)


def _allowed(rule: MatchRule) -> str:
    if rule.tolerance is None:
        return "the same"
    if rule.stated:
        return f"within {rule.tolerance:,.12g}"
    return f"within {float(f'{rule.tolerance:.3g}'):,.12g}*"
