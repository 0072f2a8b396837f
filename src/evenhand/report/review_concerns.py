"""What the packet's evidence shows beyond the limits, for its first screen. A met limit must not hide it."""

from evenhand.assess.auditing.audit import Audit
from evenhand.govern.checks import LimitCheck
from evenhand.govern.review import Packet
from evenhand.report import laid_out
from evenhand.report.audit_cards import in_figures
from evenhand.report.blocks import Banner, shown_in, walk
from evenhand.report.contrasts import Contrast, contrasts_of, distinct
from evenhand.report.review_alternatives import doubts_of
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import Result

_MOST_GAPS = 3


def concerns(packet: Packet) -> list[str]:
    """The audit's clear gaps, what the searches leave in doubt, and each other report that is not a pass."""
    lines = _clear_gaps(packet.audit, packet) if isinstance(packet.audit, Audit) else _answers(packet.audit)
    lines += [doubt for search in packet.searches for doubt in doubts_of(search, packet)]
    return lines + [line for result in packet.attached if result.kind != "comparison" for line in _answers(result)]


def _clear_gaps(audit: Audit, packet: Packet) -> list[str]:
    """Those that no broken limit already reports."""
    words = Vocabulary.of(audit)
    broken = [check for check in packet.gate.limits if check.verdict == "fail"]
    clear = [one for one in contrasts_of(audit) if one.finding.established]
    gaps = distinct([one for one in clear if not any(_reports(check, one) for check in broken)])
    lines = [
        f"The audit finds a clear gap by {words.by(one.finding.by)}. {in_figures(words, one)}"
        for one in gaps[:_MOST_GAPS]
    ]
    if len(gaps) > _MOST_GAPS:
        lines.append(f"The audit finds clear gaps for other groups too: {len(gaps) - _MOST_GAPS:,} more.")
    return lines


def _reports(check: LimitCheck, gap: Contrast) -> bool:
    if check.pair is None or check.pair.metric not in (gap.metric, gap.finding.metric):
        return False
    return check.pair.group.items() <= gap.subject.group.items()


def _answers(result: Result) -> list[str]:
    document = laid_out(result)
    banners = [block for block in walk(shown_in("page", document.opening)) if isinstance(block, Banner)]
    return [f"{document.title}: {banner.sentence}" for banner in banners[:1] if banner.verdict != "pass"]
