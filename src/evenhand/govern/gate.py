"""`evenhand.gate`: may this model be released under its policy?"""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack
from xml.etree import ElementTree

from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.source import Source
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.errors import InputError, plural
from evenhand.govern import judging
from evenhand.govern.approvals import Hashes, board_status, hashes_of, standing_dissents
from evenhand.govern.checks import LimitCheck
from evenhand.govern.doubts import dropped_unevenly, without_variation
from evenhand.govern.files import PolicyRecord
from evenhand.govern.incumbent import against_incumbent, change_sentence, paired_tally
from evenhand.govern.judging import Verdict, worst_verdict
from evenhand.govern.measures import Question
from evenhand.govern.policy import Policy
from evenhand.metrics.criteria import verdict
from evenhand.metrics.table import by_name
from evenhand.output import PathLike, write_text
from evenhand.parts import Json
from evenhand.result import dict_heading


class Gate(PolicyRecord):
    """The result of `evenhand.gate`."""

    kind = "gate"

    @property
    def verdict(self) -> str:
        """ "pass", "fail" or "inconclusive"."""
        return str(self.data["verdict"])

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
        checks = self.data["limits"]
        titles = judging.distinct_names(checks, [f"{c['name']} by {by_name(c['by'])}" for c in checks])
        cases = [(title, c["verdict"], c["counts"], c["text"]) for title, c in zip(titles, checks, strict=True)]
        if review := self.data["review"]:
            cases.append(("review", review["verdict"], True, review["text"]))
        missed = [counts for _, found, counts, _ in cases if found != "pass"]
        name = _xml_safe(f"evenhand.{self.data['model']}")
        totals = {"tests": len(cases), "failures": sum(missed), "errors": 0, "skipped": len(missed) - sum(missed)}
        suites = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            suites, "testsuite", {"name": name} | {key: str(count) for key, count in totals.items()}
        )
        for title, found, counts, text in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=_xml_safe(title))
            if found != "pass":
                ElementTree.SubElement(case, "failure" if counts else "skipped", message=_xml_safe(f"{found}: {text}"))
        text = ElementTree.tostring(suites, encoding="unicode") + "\n"
        if path is not None:
            write_text(path, text)
        return text


def _xml_safe(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True)
class Evidence:
    """The data that a policy is held against, opened and counted once."""

    policy: Policy
    source: Any
    tally: Tally
    sides: Mapping[str, Tally] = field(default_factory=dict)
    """For a recommender, the tallies of its users and its creators."""

    @classmethod
    def of(cls, data: Any, policy: Any, reading: FileOptions, *more: str, binned: bool = False) -> "Evidence":
        """Count `data` by the policy's columns."""
        policy = Policy.load(policy)
        if policy.ranking:
            with policy.advising():
                counted = policy.counted_log(data, reading)
            files = tuple({file["sha256"]: file for tally in counted.tallies.values() for file in tally.files}.values())
            return cls(policy, counted, replace(next(iter(counted.tallies.values())), files=files), counted.tallies)
        columns = policy.columns.with_reading(**reading)
        refuse_file_options(data, Columns.of(**reading))
        binned = binned or policy.needs_bins
        with policy.advising():
            source = saved_tallies(data) or open_table(data, columns, more)
            return cls(policy, source, tally_of(source, columns, binned=binned))

    @property
    def reading(self) -> Json:
        """How the data was read."""
        if self.policy.ranking:
            return self.source.reading
        return describe_reading(self.tally.columns, self.tally.cells, self.tally.account, self.policy.data.favorable)

    @property
    def hashes(self) -> Hashes:
        """What an approval is bound to."""
        return hashes_of(self.policy, [self.tally, *list(self.sides.values())[1:]])


def gate(
    data: Any,
    policy: Any,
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
        A column with the decisions of the model in use, or with `incumbent_threshold` its scores.
    today : date, optional
        The day on which waivers and approvals are judged.

    Examples
    --------
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}}
    >>> gate({"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [950, 1050, 1000, 1000]}, policy).verdict
    'pass'
    """
    return judge(Evidence.of(data, policy, reading, *filter(None, [incumbent])), today, incumbent, incumbent_threshold)


def judge(
    evidence: Evidence,
    today: datetime.date | None,
    incumbent: str | None = None,
    incumbent_threshold: float | None = None,
) -> Gate:
    """`gate`, for data that is already counted."""
    policy, tally, today = evidence.policy, evidence.tally, today or datetime.date.today()
    if isinstance(evidence.source, list) and (incumbent or any(limit.measure.needs_rows for limit in policy.limit)):
        raise InputError("An incumbent, and limits on individuals, need the rows. Give the data, not a tally.")
    if policy.gate.max_increase is not None and incumbent is None:
        raise InputError(
            "The policy has max_increase, so name the incumbent's column: --incumbent (in Python, incumbent=)."
        )
    paired = None if incumbent is None else paired_tally(policy, evidence.source, incumbent, incumbent_threshold)
    checks = [(limit, by) for limit in policy.limit for by in policy.comparisons(limit)]
    looks = max(sum(limit.binding for limit, _ in checks), 1)
    limits = [_check(evidence, Question(policy, limit, by, looks), paired, today).to_dict() for limit, by in checks]
    review = board_status(policy, evidence.hashes, today).to_dict() if policy.review.required else None
    counted = [check["verdict"] for check in limits if check["counts"]]
    # Whatever is waived or only watched, data that could not be judged does not pass.
    if not counted and any(check["doubts"] or check["estimate"]["value"] is None for check in limits):
        counted.append("inconclusive")
    if review:
        counted.append(review["verdict"])
    given = {
        "files": tally.files,
        "tally_sha256": tally.sha256(),
        "policy_sha256": policy.sha256,
    }
    settings = (
        tally.columns.to_dict()
        | {"favorable": policy.data.favorable, "incumbent": incumbent}
        | policy.gate.model_dump()
    )
    found: Json = {"verdict": worst_verdict(counted), "model": policy.model.name, "date": today.isoformat()}
    found |= {
        "n": tally.n,
        "limits": limits,
        "review": review,
        "dissents": [d.to_dict() for d in standing_dissents(policy, today)],
    }
    return Gate(dict_heading(given, settings, tally.rows, tally.notes, evidence.reading) | found, policy.named_files())


def _check(evidence: Evidence, question: Question, paired: Tally | None, today: datetime.date) -> LimitCheck:
    """Judge one limit for one comparison. Its verdict is the worst of its measure's, its doubts' and its change's."""
    policy = question.policy
    limit = question.limit
    rules = policy.gate
    tally = evidence.sides.get(limit.measure.side, evidence.tally)
    source = evidence.source if isinstance(evidence.source, Source) else None

    reading = limit.measure.read(question, tally, source)
    measured = judging.judged(limit, reading.estimate, point=rules.judge == "point")
    verdicts: list[Verdict] = [measured]
    sentences = [judging.sentence(limit, reading, rules.confidence, question.favorable)]

    compared = tally.cells.where(limit.measure.coverage(question, tally).judged)
    # Rows that lack the incumbent's decision are lost too, where the change from it is a limit.
    fewest = paired if paired is not None and rules.max_increase is not None else tally
    doubts = (
        *reading.doubts,
        *without_variation(limit, tally, compared, source),
        *dropped_unevenly(rules, fewest, question.by),
    )
    if doubts:
        verdicts.append("inconclusive")
        sentences += doubts

    more_people = None
    if measured == "inconclusive" and reading.estimate.value is not None and limit.measure.projects:
        more_people = judging.people_to_settle(question, tally)
        sentences.append(_settling_sentence(more_people))

    incumbent = None if paired is None else against_incumbent(question, paired)
    if incumbent is not None:
        comparison = change_sentence(limit, incumbent)
        if comparison:
            sentences.append(comparison)
        if rules.max_increase is not None:
            change = incumbent.difference_change
            verdicts.append(verdict(change.low, change.high, at_most=rules.max_increase))
            sentences.append(f"The gap may rise by at most {100 * rules.max_increase:g} points.")

    waiver = policy.last_waiver(limit)
    waived = waiver is not None and today <= waiver.expires
    if waiver is not None:
        standing = "Waived until" if waived else "Its waiver expired on"
        sentences.append(f"{standing} {waiver.expires}: {waiver.reason}")

    gap = reading.gap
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
        metric=gap.metric if gap else None,
        lowest=gap.lowest if gap else reading.lowest,
        highest=gap.highest if gap else None,
        doubts=doubts,
        too_small=tuple(reading.too_small),
        more_people=more_people,
        incumbent=incumbent,
        rationale=limit.rationale,
        text=" ".join(sentences),
    )


def _settling_sentence(more_people: int | None) -> str:
    if more_people is None:
        return "It is too near the limit for more people to settle."
    return f"If the rates held, about {plural(more_people, 'more person', 'more people')} would settle it."
