"""The board's records: one small file for each decision, bound to what was decided on."""

import datetime
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from msgspec import UNSET, UnsetType

from evenhand.data.counts import Counts
from evenhand.data.tally import Tally
from evenhand.errors import InputError, closest, listing
from evenhand.govern.files import files_under
from evenhand.govern.judging import Verdict
from evenhand.govern.policy import Policy, role_folder
from evenhand.govern.policy_report import file_hash
from evenhand.output import json_text, stored, write_text
from evenhand.parts import Part
from evenhand.result import InputFile

FORMAT = 1
Decision = Literal["approve", "conditions", "dissent"]
Standing = Literal["approve", "conditions", "dissent", "missing", "outdated", "expired", "postdated"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
_STATUS_WORDS = {
    "dissent": "Dissent",
    "missing": "No record",
    "outdated": "Outdated",
    "expired": "Expired",
    "postdated": "Dated after today, so not counted",
    "conditions": "With conditions",
}


class Hashes(Part, frozen=True, kw_only=True):
    """What an approval is bound to, each as a SHA-256."""

    policy: str
    model: str
    evidence: str

    def by_name(self) -> dict[str, str]:
        """The three, by what they are hashes of."""
        return {"policy": self.policy, "model": self.model, "evidence": self.evidence}


class Approval(Part, frozen=True, kw_only=True):
    """One decision on file, which may be a dissent."""

    by: str
    decision: Decision
    note: str
    date: datetime.date
    next_review: datetime.date
    """The day after which it expires: the one on file, or an earlier one if the policy has since become stricter."""
    number: int
    """Its place among its role's records."""
    hashes: Mapping[str, str]


class Dissent(Part, frozen=True, kw_only=True):
    """A dissent that is its author's last word."""

    role: str
    by: str
    date: str
    note: str


class SupersededDissent(Part, frozen=True, kw_only=True):
    """A dissent that no longer counts."""

    by: str
    date: str
    note: str
    same_version: bool
    """Whether it was about this very policy, model and evidence."""


class RoleStatus(Part, frozen=True, kw_only=True):
    """Where one role stands, with its latest record if it has any."""

    role: str
    status: Standing
    changed: tuple[str, ...]
    """Which of the policy, the model and the evidence differ from what that record was about."""
    by: str | None
    date: str | None
    next_review: str | None
    note: str | None
    superseded: tuple[SupersededDissent, ...] | UnsetType = UNSET
    """Unset in a result that was saved without it."""


class Board(Part, frozen=True, kw_only=True):
    """Where the whole board stands."""

    verdict: Verdict
    text: str
    roles: tuple[RoleStatus, ...]
    hashes: Hashes


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _file_hashes(policy: Policy, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        path = policy.path(name)
        try:
            for file in files_under(path):
                found.append(f"{file.relative_to(path).as_posix()} {file_hash(file)}")
        except OSError as error:
            raise InputError(
                f'The policy names "{name}", but "{error.filename or path}" cannot be read: {error.strerror}. '
                "Restore it, or correct the policy."
            ) from error
    return found


def _model_hash(policy: Policy) -> str:
    hashes = _file_hashes(policy, policy.model.files)
    for name in policy.model.files:
        path = policy.path(name)
        if path.is_dir() and not any(file.stat().st_size for file in files_under(path)):
            raise InputError(
                f'The model\'s folder "{name}" is empty, so an approval would be bound to nothing. '
                "Put the model there, or correct files in [model]."
            )
    return _digest(hashes)


def _counts_hash(tally: Counts) -> str:
    """Scores are left out, since the packet bins them and the gate need not."""
    # The policy's own hash covers its id, and approvals from before ids were counted must go on matching.
    return (tally.without_scores().without_ids() if isinstance(tally, Tally) else tally.as_approved()).sha256()


def hashes_of(policy: Policy, files: Iterable[InputFile], tallies: Iterable[Counts]) -> Hashes:
    """The hashes of the policy, the model's files and the evidence: the data's files, or a frame's counts."""
    data = sorted(file.sha256 for file in files)
    counts = [_counts_hash(tally) for tally in tallies]
    graphs = [limit.graph for limit in policy.limit if limit.graph]
    return Hashes(
        policy=_digest([policy.sha256, *_file_hashes(policy, graphs)]) if graphs else policy.sha256,
        model=_model_hash(policy),
        evidence=_digest([*data, *counts, *_file_hashes(policy, policy.review.evidence)]),
    )


def write_record(
    policy: Policy, hashes: Hashes, role: str, by: str, decision: str, note: str, today: datetime.date
) -> Path:
    """Add one decision. Earlier ones stay, and the latest for a role counts."""
    roles = {role_folder(name): name for name in policy.review.roles}
    if role_folder(role) not in roles:
        raise InputError(f'"{role}" is not a role of the board. {closest(role, roles.values())}')
    if decision not in DECISIONS or not by.strip() or (decision != "approve" and not note.strip()):
        raise InputError(
            "A record needs a name and a decision: approve, conditions or dissent. The last two need a note."
        )
    if not policy.model.files:
        raise InputError("An approval is bound to the model, so the policy's [model] needs files = [...].")
    folder = policy.path(policy.review.folder) / role_folder(role)
    folder.mkdir(parents=True, exist_ok=True)
    record = {
        "format": FORMAT,
        "kind": "approval",
        "model": policy.model.name,
        "role": roles[role_folder(role)],
        "by": by,
        "decision": decision,
        "note": note,
        "date": today.isoformat(),
        "number": 1 + max((earlier.number for earlier in records_of(policy, role)), default=0),
        "next_review": (today + datetime.timedelta(policy.review.every_days)).isoformat(),
        "hashes": hashes.by_name(),
    }
    text = json_text(record, indent=1)
    path = folder / f"{today}-{_digest([text])[:8]}.json"
    write_text(path, text)
    return path


def records_of(policy: Policy, role: str) -> list[Approval]:
    """A role's records for this model, oldest first. Only its own folder counts, so code owners can guard each."""
    found = []
    for path in (policy.path(policy.review.folder) / role_folder(role)).glob("*.json"):
        with stored(path, ["approval"], FORMAT, "record of a review") as saved:
            date = datetime.date.fromisoformat(saved["date"])
            due_on_file = datetime.date.fromisoformat(saved["next_review"])
            due_by_policy = date + datetime.timedelta(policy.review.every_days)
            if saved["decision"] not in DECISIONS:
                raise ValueError(f"the decision must be one of {DECISIONS}")
            if saved["model"] != policy.model.name or role_folder(saved["role"]) != role_folder(role):
                continue
            record = Approval(
                by=str(saved["by"]),
                decision=saved["decision"],
                note=str(saved["note"]),
                date=date,
                next_review=min(due_on_file, due_by_policy),
                number=int(saved["number"]),
                hashes=dict(saved["hashes"]),
            )
            found.append(record)
    return sorted(found, key=lambda record: (record.number, record.date, DECISIONS.index(record.decision)))


def records_in_force(policy: Policy, role: str, today: datetime.date) -> list[Approval]:
    """A role's records, less approvals that are dated after today. A wrong date does not silence a dissent."""
    return [record for record in records_of(policy, role) if record.date <= today or record.decision == "dissent"]


def standing_dissents(policy: Policy, today: datetime.date) -> tuple[Dissent, ...]:
    """Every dissent that is its author's last word, whichever version it was about."""
    found = []
    for role in policy.review.roles:
        last_word = {record.by: record for record in records_in_force(policy, role, today)}
        for record in last_word.values():
            if record.decision == "dissent":
                found.append(Dissent(role=role, by=record.by, date=record.date.isoformat(), note=record.note))
    return tuple(found)


def _superseded(records: Sequence[Approval], latest: Approval | None, hashes: Hashes) -> tuple[SupersededDissent, ...]:
    """Dissent that no longer counts. If it was about another version, it is kept until its author decides again."""
    last_word = {record.by: record for record in records}
    found = []
    for record in records:
        if record.decision != "dissent" or record is latest:
            continue
        same_version = record.hashes == hashes.by_name()
        if same_version or record is last_word[record.by]:
            date = record.date.isoformat()
            found.append(SupersededDissent(by=record.by, date=date, note=record.note, same_version=same_version))
    return tuple(found)


def _role_status(policy: Policy, role: str, hashes: Hashes, today: datetime.date) -> RoleStatus:
    present = hashes.by_name()
    records = records_in_force(policy, role, today)
    current = [record for record in records if record.hashes == present]
    on_file = [record for record in records_of(policy, role) if record.hashes == present]
    latest: Approval | None = None
    changed: tuple[str, ...] = ()
    status: Standing
    if current:
        latest = current[-1]
        blocks = latest.decision == "dissent" and policy.review.dissent_blocks
        expired = today > latest.next_review and not blocks
        status = "expired" if expired else latest.decision
    elif on_file:
        latest = on_file[-1]
        status = "postdated"
    elif records:
        latest = records[-1]
        status = "outdated"
        changed = tuple(name for name, digest in present.items() if latest.hashes.get(name) != digest)
    else:
        status = "missing"
    return RoleStatus(
        role=role,
        status=status,
        changed=changed,
        by=latest.by if latest else None,
        date=latest.date.isoformat() if latest else None,
        next_review=latest.next_review.isoformat() if latest else None,
        note=latest.note if latest else None,
        superseded=_superseded(records, latest, hashes),
    )


def role_with_changes(role: RoleStatus) -> str:
    """A role's name, with what has changed since its record."""
    if role.changed:
        return f"{role.role} (the {listing(role.changed)} changed)"
    return role.role


def board_status(policy: Policy, hashes: Hashes, today: datetime.date) -> Board:
    """Where each role stands on exactly this policy, model and evidence."""
    roles = tuple(_role_status(policy, role, hashes, today) for role in policy.review.roles)
    return Board(verdict=_board_verdict(policy, roles), text=_board_text(roles), roles=roles, hashes=hashes)


def _board_verdict(policy: Policy, roles: Sequence[RoleStatus]) -> Verdict:
    statuses = {role.status for role in roles}
    if "dissent" in statuses and (policy.review.dissent_blocks or statuses == {"dissent"}):
        return "fail"
    return "pass" if statuses <= set(DECISIONS) else "inconclusive"


def _board_text(roles: Sequence[RoleStatus]) -> str:
    sentences = []
    for status, words in _STATUS_WORDS.items():
        named = [role_with_changes(role) for role in roles if role.status == status]
        if named:
            sentences.append(f"{words}: {listing(named, 20)}.")
    if not sentences:
        sentences.append("Every role has approved.")
    dissenters = [f"{old.by} ({role.role})" for role in roles for old in role.superseded or ()]
    if dissenters:
        sentences.append(f"Superseded dissent: {listing(dict.fromkeys(dissenters), 20)}.")
    return " ".join(sentences)
