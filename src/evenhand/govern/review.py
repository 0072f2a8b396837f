"""`evenhand.review`: the board's packet, and its decisions."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from evenhand.assess.auditing.audit import audit
from evenhand.assess.combined import load_result
from evenhand.data.options import FileOptions
from evenhand.errors import InputError
from evenhand.govern.approvals import board_status, write_record
from evenhand.govern.evidence import Evidence
from evenhand.govern.files import PolicyRecord
from evenhand.govern.gate import judge
from evenhand.govern.policy import Policy
from evenhand.output import PathLike
from evenhand.parts import Json
from evenhand.result import DictRecord, Result, dict_heading


class Packet(PolicyRecord):
    """The result of `evenhand.review`. `to_html()` is the board's packet."""

    kind = "review"

    def model_card(self, path: PathLike | None = None) -> str:
        """A short model card in Markdown, also written to `path` if that is given."""
        return _Card(self.data).to_markdown(self._allowed(path))


class _Card(DictRecord):
    kind = "card"


def review(
    data: Any,
    policy: Any,
    *,
    include: Sequence[Result | PathLike] = (),
    today: datetime.date | None = None,
    **reading: Unpack[FileOptions],
) -> Packet:
    """Gather what a board needs to decide.

    The results that the policy lists under `[review] evidence` are in the packet, and approvals are bound to them.

    Parameters
    ----------
    include : list of results or JSON files, optional
        More to show, such as the monitor's report. Approvals are not bound to these.

    Examples
    --------
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "favorable": "positive"}}
    >>> review({"sex": list("ffmm"), "ok": [1, 0, 1, 0]}, policy).model_card().splitlines()[0]
    '# Model card: credit'
    """
    evidence, today = Evidence.of(data, policy, reading, binned=True), today or datetime.date.today()
    rules = evidence.policy
    if rules.gate.max_increase is not None:  # The packet judges the model on its own.
        alone = rules.model_copy(update={"gate": rules.gate.model_copy(update={"max_increase": None})})
        evidence = replace(evidence, policy=alone)
    gated = judge(evidence, today).to_dict()
    attached = [
        load_result(rules.path(name)).to_dict() for name in rules.review.evidence if name.lower().endswith(".json")
    ]
    attached += [item.to_dict() if isinstance(item, Result) else load_result(item).to_dict() for item in include]
    measured = (
        evidence.log.audit(rules.gate.confidence)
        if rules.ranking
        else audit(
            evidence.tally,
            favorable=rules.data.favorable,
            reference=rules.data.reference,
            confidence=rules.gate.confidence,
        )
    )
    return Packet(
        dict_heading(gated["input"], gated["settings"], gated["rows"], reading=gated["reading"])
        | {
            "policy": rules.model_dump(mode="json"),
            "gate": gated,
            "board": board_status(rules, evidence.hashes, today).to_dict(),
            "audit": measured.to_dict(),
            "attached": attached,
            "rules": _threshold_rules(rules),
        },
        rules.named_files(),
    )


def _threshold_rules(policy: Policy) -> list[Json]:
    """The threshold rules among the model's files. A board must know if a decision depends on the group."""
    found = []
    for path in map(policy.path, policy.model.files):
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path] * (path.suffix.lower() == ".json"):
            from evenhand.mitigate.rule import ThresholdRule

            try:
                rule = ThresholdRule.load(file)
            except InputError:  # Some other part of the model.
                continue
            found.append(
                {
                    "file": file.name,
                    "by": list(rule.groups[0]),
                    "differs": len(set(rule.steps)) > 1,
                    "randomised": rule.randomised,
                    "thresholds": str(rule).splitlines(),
                }
            )
    return found


def record_review(
    data: Any,
    policy: Any,
    *,
    role: str,
    by: str,
    decision: str = "approve",
    note: str = "",
    today: datetime.date | None = None,
    **reading: Unpack[FileOptions],
) -> Path:
    """Write one role's decision beside the policy, and return the new file.

    Evenhand does not check who calls this. Leave that to the repository's code owners and signed commits.

    Parameters
    ----------
    decision : {"approve", "conditions", "dissent"}
    note : str
        The conditions, or the reasons for dissent.
    """
    evidence = Evidence.of(data, policy, reading)
    return write_record(evidence.policy, evidence.hashes, role, by, decision, note, today or datetime.date.today())
