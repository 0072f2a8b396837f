"""`evenhand.gate`: may this model be released under its policy?"""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack
from xml.etree import ElementTree

from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.errors import InputError, plural
from evenhand.govern import judging
from evenhand.govern.approvals import board_status, hashes_of, standing_dissents
from evenhand.govern.doubts import dropped_unevenly, without_variation
from evenhand.govern.files import PolicyRecord
from evenhand.govern.incumbent import against_incumbent, change_sentence, paired_tally
from evenhand.govern.policy import Limit, Policy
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
        binned = binned or any(limit.measure.kind == "panel" for limit in policy.limit) or not columns.decided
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
    def hashes(self) -> dict[str, str]:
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
    if isinstance(evidence.source, list) and (incumbent or any(limit.measure.kind == "rows" for limit in policy.limit)):
        raise InputError("An incumbent, and limits on individuals, need the rows. Give the data, not a tally.")
    if policy.gate.max_increase is not None and incumbent is None:
        raise InputError(
            "The policy has max_increase, so name the incumbent's column: --incumbent (in Python, incumbent=)."
        )
    paired = None if incumbent is None else paired_tally(policy, evidence.source, incumbent, incumbent_threshold)
    checks = [(limit, by) for limit in policy.limit for by in policy.comparisons(limit)]
    looks = max(sum(limit.binding for limit, _ in checks), 1)
    limits = [_check(evidence, limit, by, looks, paired, today) for limit, by in checks]
    review = board_status(policy, evidence.hashes, today) if policy.review.required else None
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
    found |= {"n": tally.n, "limits": limits, "review": review, "dissents": standing_dissents(policy, today)}
    return Gate(dict_heading(given, settings, tally.rows, tally.notes, evidence.reading) | found, policy.named_files())


def worst_verdict(verdicts: Iterable[str]) -> str:
    """A failure outranks a doubt, and a doubt a pass."""
    return min(verdicts, key=["fail", "inconclusive", "pass"].index, default="pass")


def _check(
    evidence: Evidence, limit: Limit, by: judging.By, looks: int, paired: Tally | None, today: datetime.date
) -> Json:
    policy, tally = evidence.policy, evidence.sides.get(limit.measure.kind, evidence.tally)
    on_rows = limit.measure.kind == "rows"
    if on_rows:
        reading = judging.read_rows(policy, limit, by, evidence.source, tally, looks)
    else:
        reading = judging.read_tally(policy, limit, by, tally, looks)
    compared = tally.cells.where(judging.coverage(policy, tally.cells, by)[0])
    doubts = [*reading.doubts, *without_variation(limit, tally, compared, evidence.source)]
    # Rows that lack the incumbent's decision are lost too, where the change from it is a limit.
    fewest = paired if paired is not None and policy.gate.max_increase is not None else tally
    reading = replace(reading, doubts=[*doubts, *dropped_unevenly(policy.gate, fewest, by)])
    measured = judging.judged(limit, reading.estimate, point=policy.gate.judge == "point")
    verdicts, more = [measured], None
    if reading.doubts:
        verdicts.append("inconclusive")
    said = [judging.sentence(limit, reading, policy.gate.confidence, policy.data.favorable), *reading.doubts]
    if measured == "inconclusive" and reading.estimate.value is not None and not on_rows and not evidence.sides:
        more = judging.people_to_settle(policy, limit, by, tally, looks)
        said.append(
            f"If the rates held, about {plural(more, 'more person', 'more people')} would settle it."
            if more
            else "It is too near the limit for more people to settle."
        )
    old = None if paired is None else against_incumbent(policy, limit, by, paired)
    change = old["difference_change"] if old else {}
    if old and change["value"] is not None:
        said.append(change_sentence(limit, old["estimate"]["value"], change))
    if old and policy.gate.max_increase is not None:
        verdicts.append(verdict(change.get("low"), change.get("high"), at_most=policy.gate.max_increase))
        said.append(f"The gap may rise by at most {100 * policy.gate.max_increase:g} points.")
    waivers = sorted(
        (waiver for waiver in policy.waiver if waiver.limit == limit.key), key=lambda waiver: waiver.expires
    )
    waived = bool(waivers) and today <= waivers[-1].expires
    said += [
        f"{'Waived until' if waived else 'Its waiver expired on'} {waiver.expires}: {waiver.reason}"
        for waiver in waivers[-1:]
    ]
    gap = reading.gap
    return {
        "name": limit.key,
        "criterion": limit.criterion,
        "by": list(by),
        limit.bound[0]: limit.bound[1],
        "binding": limit.binding,
        "waived": waived,
        "counts": limit.binding and not waived,
        "verdict": worst_verdict(verdicts),
        "estimate": reading.estimate.to_dict(),
        "metric": gap and gap.metric,
        "lowest": gap.lowest if gap else reading.lowest,
        "highest": gap and gap.highest,
        "doubts": list(reading.doubts),
        "too_small": list(reading.too_small),
        "more_people": more,
        "incumbent": old,
        "rationale": limit.rationale,
        "text": " ".join(said),
    }
