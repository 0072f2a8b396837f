"""`evenhand.gate`: may this model be released under its policy?"""

import dataclasses
import datetime
import functools
from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

from msgspec import UNSET, UnsetType

from evenhand.data.column_settings import ColumnSettings
from evenhand.data.counts import Counts
from evenhand.data.options import FileOptions
from evenhand.data.tally import Tally
from evenhand.errors import InputError, plural
from evenhand.govern import judging
from evenhand.govern.approvals import Board, Dissent, board_status, standing_dissents
from evenhand.govern.checks import OUT_OF_REACH, LimitCheck, WaiverTerms, is_within_reach
from evenhand.govern.contrasts import GroupCheck
from evenhand.govern.coverage import distinct_people, people_in, shares_ids, without_unshared_ids
from evenhand.govern.doubts import dropped_unevenly, grouped_unevenly, labelled_unevenly, without_variation
from evenhand.govern.evidence import Evidence
from evenhand.govern.files import GuardedRecord
from evenhand.govern.incumbent import against_incumbent, change_sentence, paired_tally
from evenhand.govern.incumbent_lists import against_incumbent_lists, incumbent_tallies, unserved_doubts
from evenhand.govern.judging import Verdict, worst_verdict
from evenhand.govern.junit import Case, junit_xml
from evenhand.govern.measures import Measurement, Question
from evenhand.govern.pair_rates import pair_rates
from evenhand.govern.policy import PolicyLike
from evenhand.govern.rules_in_model import RuleInModel
from evenhand.govern.tag_checks import check_tags
from evenhand.govern.withholding.recording import sizes_behind
from evenhand.metrics.criteria import verdict
from evenhand.metrics.table import by_name
from evenhand.output import PathLike, write_text
from evenhand.parts import Group, changed
from evenhand.result import heading, takes_words


class GateSettings(ColumnSettings, frozen=True, kw_only=True):
    """The policy's columns and its `[gate]` table."""

    favorable: str
    incumbent: str | None
    confidence: float
    judge: Literal["interval", "point"]
    max_missing_share: float
    min_group_size: int
    expected_groups: Mapping[str, tuple[str, ...]]
    max_increase: float | None
    max_dropped_gap: float | None = None
    random_labels: bool = False


class Gate(GuardedRecord, frozen=True, kw_only=True, tag="gate"):
    """The result of `evenhand.gate`. It is true only if the verdict is a pass."""

    settings: GateSettings
    rows: int
    verdict: Verdict
    model: str
    date: str
    n: int
    limits: tuple[LimitCheck, ...]
    review: Board | None
    """Where the board stands, if the policy requires a review."""
    dissents: tuple[Dissent, ...] | UnsetType = UNSET
    """Unset in a result that was saved without it."""
    people: int | None = None
    """The distinct ids, if the policy has an `id`. Then `n` counts a person once for each row."""
    rules: tuple[RuleInModel, ...] = ()
    """The threshold rules among the model's files."""

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def assert_passed(self) -> None:
        """Raise an `AssertionError` that holds the report, unless the verdict is a pass."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(str(self))

    def to_junit(self, path: PathLike | None = None) -> str:
        """One test case for each check. An inconclusive one is a failure, and one that does not bind is skipped."""
        self._allowed(path)
        names = [f"{check.name} by {by_name(check.by)}" for check in self.limits]
        titles = judging.distinct_titles(names, [check.bound for check in self.limits])
        cases = [
            Case(title, check.verdict, check.counts, check.text)
            for title, check in zip(titles, self.limits, strict=True)
        ]
        if self.review:
            cases.append(Case("review", self.review.verdict, counts=True, text=self.review.text))
        text = junit_xml(f"evenhand.{self.model}", cases)
        if path is not None:
            write_text(path, text)
        return text


@takes_words
def gate(
    data: object,
    policy: PolicyLike,
    *,
    incumbent: str | None = None,
    incumbent_threshold: float | None = None,
    today: datetime.date | None = None,
    **reading: Unpack[FileOptions],
) -> Gate:
    """Hold data against a policy: pass inside every binding limit, fail outside one, and otherwise inconclusive.

    Parameters
    ----------
    policy : path, dict or Policy
    incumbent : str, optional
        A column with the decisions of the model in use, or with `incumbent_threshold` its scores. For a recommender, a
        column with its ranks, or the path of its log.
    today : date, optional
        The day on which waivers and approvals are judged.

    Examples
    --------
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}}
    >>> gate({"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [950, 1050, 1000, 1000]}, policy).verdict
    'pass'
    """
    evidence = evidence_beside(data, policy, reading, incumbent, incumbent_threshold)
    return judge(evidence, today, incumbent, incumbent_threshold)


def evidence_beside(
    data: object,
    policy: PolicyLike,
    reading: FileOptions,
    incumbent: str | None,
    incumbent_threshold: float | None,
    *,
    binned: bool = False,
) -> Evidence:
    """The evidence, with what is needed to compare it with the model in use."""
    if incumbent is None and incumbent_threshold is not None:
        raise InputError(
            "A threshold for the model in use needs the column of its scores: --incumbent (in Python, incumbent=)."
        )
    more_columns = [incumbent] if incumbent else []
    evidence = Evidence.of(data, policy, reading, *more_columns, binned=binned)
    if incumbent and evidence.log is not None:
        lists = incumbent_tallies(evidence.policy, data, evidence.log, incumbent, incumbent_threshold, reading)
        evidence = dataclasses.replace(evidence, incumbent_lists=lists)
    return evidence


def judge(
    evidence: Evidence,
    today: datetime.date | None,
    incumbent: str | None = None,
    incumbent_threshold: float | None = None,
) -> Gate:
    """`gate`, for data that is already counted."""
    policy = evidence.policy
    today = today or datetime.date.today()
    if policy.data.probabilities and (incumbent or policy.gate.max_increase is not None):
        raise InputError(
            "An incumbent cannot be compared on groups that are known as probabilities. Leave it and max_increase out, "
            "and gate each model on its own."
        )
    needs_rows = incumbent or any(limit.measure.needs_rows for limit in policy.limit)
    if needs_rows and evidence.source is None and evidence.log is None:
        raise InputError("An incumbent, and limits on individuals, need the rows. Give the data, not a tally.")
    if policy.gate.max_increase is not None and incumbent is None:
        raise InputError(
            "The policy has max_increase, so name the incumbent's column: --incumbent (in Python, incumbent=)."
        )
    paired = None
    if incumbent is not None and evidence.incumbent_lists is None:
        paired = paired_tally(policy, evidence.source, incumbent, incumbent_threshold)
    asked = [(limit, by) for limit in policy.limit for by in policy.comparisons(limit)]
    looks = max(sum(limit.binding for limit, _ in asked), 1)
    checks = tuple(_any_check(evidence, Question(policy, limit, by, looks), paired, today) for limit, by in asked)
    board = board_status(policy, evidence.hashes, today) if policy.review.required else None
    tally = evidence.tally
    gated = Gate(
        **heading(changed(tally.input(), policy_sha256=policy.sha256), policy.reworded(tally.notes), evidence.reading),
        settings=_settings(evidence, incumbent),
        rows=tally.rows,
        verdict=_overall_verdict(checks, board),
        model=policy.model.name,
        date=today.isoformat(),
        n=tally.n,
        people=people_in(tally),
        limits=checks,
        review=board,
        dissents=standing_dissents(policy, today),
        rules=evidence.rules,
    )
    return policy.worded(gated).guarding(policy.named_files())


def _settings(evidence: Evidence, incumbent: str | None) -> GateSettings:
    rules = evidence.policy.gate
    settings = GateSettings.of(
        evidence.tally.columns,
        favorable=evidence.policy.data.favorable,
        incumbent=incumbent,
        confidence=rules.confidence,
        judge=rules.judge,
        max_missing_share=rules.max_missing_share,
        min_group_size=rules.min_group_size,
        expected_groups={name: tuple(values) for name, values in rules.expected_groups.items()},
        max_increase=rules.max_increase,
        max_dropped_gap=rules.max_dropped_gap,
        random_labels=rules.random_labels,
    )
    if evidence.log is None:
        return settings
    first_side = next(iter(evidence.tallies))
    return changed(settings, task=first_side.value)  # It says whose groups and rows are recorded.


def _overall_verdict(checks: Sequence[LimitCheck], board: Board | None) -> Verdict:
    """The worst verdict of the checks that count, and of the board."""
    verdicts = [check.verdict for check in checks if check.counts]
    # Whatever is waived or only watched, data that could not be judged does not pass.
    if not verdicts and any(check.doubts or check.estimate.value is None for check in checks):
        verdicts.append("inconclusive")
    if board:
        verdicts.append(board.verdict)
    return worst_verdict(verdicts)


def _any_check(evidence: Evidence, question: Question, paired: Tally | None, today: datetime.date) -> LimitCheck:
    check = functools.partial(_check, today=today)
    if question.by[0] in evidence.tallies[question.limit.measure.side].columns.tags:
        return check_tags(evidence, question, paired, check)
    return check(evidence, question, paired)


def _check(evidence: Evidence, question: Question, paired: Tally | None, today: datetime.date) -> LimitCheck:
    """Judge one limit for one comparison. Its verdict is the worst of its measure's, its doubts' and its change's."""
    policy = question.policy
    limit = question.limit
    rules = policy.gate
    counted = evidence.tallies[limit.measure.side]
    tally = without_unshared_ids(counted)

    reading = limit.measure.read(question, tally, evidence.source)
    by_point = rules.judge == "point"
    measured = judging.judged_reading(limit, reading, point=by_point)
    if measured == "inconclusive" and reading.contrasts is not None:
        # A pair that passes would not explain the verdict, however sure its gap.
        reading = dataclasses.replace(reading, contrasts=dataclasses.replace(reading.contrasts, prefers_unsettled=True))
    verdicts: list[Verdict] = [measured]
    sentences = [judging.sentence(limit, reading, rules.confidence, question.favorable)]
    if reading.estimate.value is not None and not by_point:
        sentences.append(judging.deciding_sentence(question, reading, measured))

    sentences += reading.basis

    coverage = limit.measure.coverage(question, tally)
    # Rows that lack the incumbent's decision are lost too, where the change from it is a limit.
    fewest = paired if paired is not None and rules.max_increase is not None else tally
    doubts_of_all = (
        *evidence.doubts,
        *without_variation(limit, tally, coverage.judged, evidence.source),
        *dropped_unevenly(rules, fewest, question.by),
        *grouped_unevenly(question, tally, reading),
        *labelled_unevenly(question, tally, coverage.judged),
    )
    doubts = (*reading.doubts, *doubts_of_all)
    if evidence.incumbent_lists is not None:
        doubts = (*unserved_doubts(question, tally, evidence.incumbent_lists[limit.measure.side]), *doubts)
    if doubts:
        verdicts.append("inconclusive")
        sentences += [doubt for doubt in doubts if doubt != reading.estimate.reason]

    incumbent = None if paired is None else against_incumbent(question, paired)
    if evidence.incumbent_lists is not None:
        incumbent = against_incumbent_lists(question, tally, evidence.incumbent_lists[limit.measure.side])
    if incumbent is not None and rules.max_increase is not None:
        change = incumbent.difference_change
        verdicts.append(verdict(change.low, change.high, at_most=rules.max_increase))

    more_people = None
    if measured == "inconclusive" and reading.estimate.value is not None and limit.measure.projects:
        is_held_back = worst_verdict(verdicts[1:]) != "pass"
        more_people, outlook = _outlook(question, tally, reading, is_held_back=is_held_back)
        sentences.append(outlook)

    if reading.estimators:
        sentences.append("A pass or a failure needs both estimators, and neither need be right.")

    if incumbent is not None:
        sentences.append(change_sentence(limit, incumbent))
        if rules.max_increase is not None:
            sentences.append(f"The gap may rise by at most {incumbent.allowing(rules.max_increase)}.")

    waiver = policy.last_waiver(limit)
    waived = waiver is not None and today <= waiver.expires
    terms = None
    if waiver is not None:
        terms = WaiverTerms(reason=waiver.reason, expires=waiver.expires.isoformat(), approved_by=waiver.approved_by)
        standing = "Waived until" if waived else "Its waiver expired on"
        sentences.append(f"{standing} {waiver.expires}: {waiver.reason}")

    metric, lowest, highest = _extremes(reading)
    passing_bound, failing_bound = (None, None) if by_point else judging.deciding_bounds(limit, reading)
    contrasts = reading.contrasts
    groups = _group_checks(reading, counted, in_doubt=bool(doubts_of_all) or coverage.too_many_unknown)
    return LimitCheck.of(
        limit.bound,
        name=limit.key,
        criterion=limit.criterion,
        by=question.by,
        binding=limit.binding,
        waived=waived,
        counts=limit.binding and not waived,
        verdict=worst_verdict(verdicts),
        estimate=reading.estimate,
        metric=metric,
        lowest=lowest,
        highest=highest,
        doubts=doubts,
        too_small=tuple(reading.too_small),
        more_people=more_people,
        incumbent=incumbent,
        rationale=limit.rationale,
        text=" ".join(sentences),
        reference=contrasts.reference_group if contrasts else None,
        pair=contrasts.surest if contrasts else None,
        passing_bound=passing_bound,
        failing_bound=failing_bound,
        sizes=sizes_behind(reading, counted, question.reference, (one.pair for one in groups)),
        groups=groups,
        estimators={name.value: own.estimate for name, own in reading.estimators.items()} or None,
        subject=reading.subject,
        factors=tuple(limit.factors),
        rates=pair_rates(question, tally, reading),
        waiver=terms,
    )


def _extremes(reading: Measurement) -> tuple[str | None, Group | None, Group | None]:
    """The metric that an estimate is of, and its lower and higher group."""
    if reading.gap is not None:
        return reading.gap.metric, reading.gap.lowest, reading.gap.highest
    if reading.contrasts is None:
        return None, reading.lowest, None
    pair = reading.contrasts.widest
    level = 1 if reading.contrasts.as_ratio else 0
    if (pair.estimate.value or 0) > level:
        return pair.metric, pair.against, pair.group
    return pair.metric, pair.group, pair.against


def _group_checks(reading: Measurement, tally: Counts, *, in_doubt: bool) -> tuple[GroupCheck, ...]:
    """Each group's verdict. None passes on evidence that is in doubt as a whole."""
    if reading.contrasts is None:
        return ()
    checks = reading.contrasts.by_group(distinct_people(tally, reading.contrasts.grouping))
    if not in_doubt:
        return checks
    return tuple(changed(check, verdict=worst_verdict([check.verdict, "inconclusive"])) for check in checks)


def _outlook(question: Question, tally: Counts, reading: Measurement, *, is_held_back: bool) -> tuple[int | None, str]:
    """How many more people would settle a check, and a sentence on it. Doubts hold back a pass, but not a failure."""
    heading_for = judging.judged_reading(question.limit, reading, point=True)
    if heading_for == "inconclusive":
        return (
            None,
            "The estimators fall on opposite sides of the limit, which more people need not change.",
        )
    if is_held_back and heading_for != "fail":
        return None, "A narrower interval alone would not make it pass."
    more_people = judging.people_to_settle(question, tally)
    if more_people is None:
        return None, "It is too near the limit for more people to settle."
    if not is_within_reach(more_people, tally.n):
        return more_people, OUT_OF_REACH
    amount = plural(more_people, "more person", "more people")
    if shares_ids(tally) and people_in(tally) is None:  # Tallies that were added do not know their people.
        amount = f"{plural(more_people, 'more row')}, of new people,"
    if is_held_back:
        return more_people, f"If the rates held, about {amount} would make it fail. It cannot pass while in doubt."
    return more_people, f"If the rates held, about {amount} would settle it."
