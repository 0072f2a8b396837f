"""`evenhand.review`: the board's packet, and its decisions."""

import datetime
import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack, cast

from evenhand.assess.auditing.audit import Audit, audit
from evenhand.assess.combined import load_result
from evenhand.data.options import FileOptions
from evenhand.errors import InputError, closest
from evenhand.govern.approvals import Board, board_status, write_record
from evenhand.govern.changeover import Changeover, changeover
from evenhand.govern.evidence import Evidence
from evenhand.govern.files import GuardedRecord
from evenhand.govern.gate import Gate, GateSettings, evidence_beside, judge
from evenhand.govern.incumbent import paired_tally
from evenhand.govern.policy import PolicyLike
from evenhand.govern.policy_tables import PolicyTables
from evenhand.govern.rules_in_model import RuleInModel
from evenhand.output import PathLike, write_text
from evenhand.parts import changed
from evenhand.result import Result, heading, takes_words
from evenhand.words import Words, WordsLike

if TYPE_CHECKING:
    from evenhand.mitigate.comparison import Candidate, Comparison
    from evenhand.ranking.auditing import RankingAudit

    AnyAudit = Audit | RankingAudit
else:
    AnyAudit = Result  # It is loaded by its `kind`, so a packet on decisions need not import the ranking package.


class Packet(GuardedRecord, frozen=True, kw_only=True, tag="review"):
    """The result of `evenhand.review`. `to_html()` is the board's packet."""

    settings: GateSettings
    rows: int
    policy: PolicyTables
    gate: Gate
    board: Board
    audit: AnyAudit
    attached: tuple[Result, ...]
    """The results under `[review] evidence`, then those that were included."""
    rules: tuple[RuleInModel, ...]
    changeover: Changeover | None = None
    """The proposed model against the one in use, if that was given and both make yes-or-no decisions."""

    @property
    def searches(self) -> "list[Comparison]":
        """The attached searches for an alternative."""
        return [cast("Comparison", result) for result in self.attached if result.kind == "comparison"]

    @property
    def candidate(self) -> "Candidate | None":
        """The candidate of a search that the policy says the model was built as."""
        named = (search.named(self.policy.model.candidate) for search in self.searches)
        return next((candidate for candidate in named if candidate is not None), None)

    def with_words(self, words: WordsLike | None = None, *, withhold_under: int | None = None) -> Self:
        """Its gate and its audit take the words too. Attached results may be about other columns, and keep theirs."""
        untitled = None if words is None else changed(Words.of(words), title=None)
        gated = self.gate.with_words(untitled, withhold_under=withhold_under)
        audited = self.audit.with_words(untitled, withhold_under=withhold_under)
        return super().with_words(words, withhold_under=withhold_under)._with(gate=gated, audit=audited)

    def model_card(self, path: PathLike | None = None) -> str:
        """A short model card in Markdown, also written to `path` if that is given."""
        self._allowed(path)
        # Reports lie above results in the layers, so this one is reached by name, like the others.
        text: str = importlib.import_module("evenhand.report.card").markdown(self)
        if path is not None:
            write_text(path, text)
        return text


@takes_words
def review(
    data: object,
    policy: PolicyLike,
    *,
    incumbent: str | None = None,
    incumbent_threshold: float | None = None,
    include: Sequence[Result | PathLike] = (),
    today: datetime.date | None = None,
    **reading: Unpack[FileOptions],
) -> Packet:
    """Gather what a board needs to decide.

    The results that the policy lists under `[review] evidence` are in the packet, and approvals are bound to them.

    Parameters
    ----------
    incumbent : str, optional
        The model in use, as in `gate`. The packet then opens with what would change. Approvals do not depend on it.
    include : list of results or JSON files, optional
        More to show, such as the monitor's report. Approvals are not bound to these.

    Examples
    --------
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "favorable": "positive"}}
    >>> review({"sex": list("ffmm"), "ok": [1, 0, 1, 0]}, policy).model_card().splitlines()[0]
    '# Model card: credit'
    """
    evidence = evidence_beside(data, policy, reading, incumbent, incumbent_threshold, binned=True)
    today = today or datetime.date.today()
    policy = evidence.policy
    gated = judge(evidence if incumbent else _without_max_increase(evidence), today, incumbent, incumbent_threshold)
    change = None
    if incumbent and evidence.log is None:
        change = changeover(policy, paired_tally(policy, evidence.source, incumbent, incumbent_threshold))
    attached = [load_result(policy.path(name)) for name in policy.review.evidence if name.lower().endswith(".json")]
    attached += [item if isinstance(item, Result) else load_result(item) for item in include]
    packet = Packet(
        **heading(gated.input, reading=gated.reading),
        settings=gated.settings,
        rows=gated.rows,
        policy=policy.tables(),
        gate=gated,
        board=gated.review or board_status(policy, evidence.hashes, today),
        audit=_audit(evidence),
        attached=tuple(attached),
        rules=gated.rules,
        changeover=change,
    )
    _check_candidate(packet)
    return policy.worded(packet).guarding(gated.named_files)


def _without_max_increase(evidence: Evidence) -> Evidence:
    """With no model in use, the model is judged on its own. The packet says that this limit was not checked."""
    policy = evidence.policy
    rules = policy.gate.model_copy(update={"max_increase": None})
    return replace(evidence, policy=policy.model_copy(update={"gate": rules}))


def _check_candidate(packet: Packet) -> None:
    name = packet.policy.model.candidate
    if name is None or packet.candidate is not None:
        return
    known = [candidate.name for search in packet.searches for candidate in search.candidates]
    fix = closest(name, known) if known else "List the saved search under [review] evidence, or leave candidate out."
    raise InputError(f'The policy says that the model is the candidate "{name}", but no search has it. {fix}')


def _audit(evidence: Evidence) -> AnyAudit:
    data = evidence.policy.data
    confidence = evidence.policy.gate.confidence
    if evidence.log is not None:
        return evidence.log.audit(confidence)
    return audit(evidence.tally, favorable=data.favorable, reference=data.reference, confidence=confidence)


def record_review(
    data: object,
    policy: PolicyLike,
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
