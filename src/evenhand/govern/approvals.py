"""The board's records: one small file for each decision, bound to what was decided on."""

import datetime
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from evenhand.data.tally import Tally
from evenhand.errors import InputError, closest, listing
from evenhand.govern.files import files_under
from evenhand.govern.policy import Policy, role_folder
from evenhand.output import json_text, stored, write_text
from evenhand.parts import Json

FORMAT = 1
DECISIONS = ("approve", "conditions", "dissent")
_STATUS_WORDS = {
    "dissent": "Dissent",
    "missing": "No record",
    "outdated": "Outdated",
    "expired": "Expired",
    "postdated": "Dated after today, so not counted",
    "conditions": "With conditions",
}


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _file_hashes(policy: Policy, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        path = policy.path(name)
        try:
            for file in files_under(path):
                with file.open("rb") as opened:
                    digest = hashlib.file_digest(opened, "sha256").hexdigest()
                found.append(f"{file.relative_to(path).as_posix()} {digest}")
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


def hashes_of(policy: Policy, tallies: Sequence[Tally]) -> dict[str, str]:
    """The hashes of the policy, the model's files and the evidence: the data's files, or a frame's counts."""
    data = sorted(file["sha256"] for file in tallies[0].files)
    counts = [tally.without_scores().sha256() for tally in tallies]
    graphs = [limit.graph for limit in policy.limit if limit.graph]
    return {
        "policy": _digest([policy.sha256, *_file_hashes(policy, graphs)]) if graphs else policy.sha256,
        "model": _model_hash(policy),
        "evidence": _digest([*data, *counts, *_file_hashes(policy, policy.review.evidence)]),
    }


def write_record(
    policy: Policy, hashes: Mapping[str, str], role: str, by: str, decision: str, note: str, today: datetime.date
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
        "number": 1 + max((earlier["number"] for earlier in records_of(policy, role)), default=0),
        "next_review": (today + datetime.timedelta(policy.review.every_days)).isoformat(),
        "hashes": dict(hashes),
    }
    text = json_text(record, indent=1)
    path = folder / f"{today}-{_digest([text])[:8]}.json"
    write_text(path, text)
    return path


def records_of(policy: Policy, role: str) -> list[Json]:
    """A role's records for this model, oldest first. Only its own folder counts, so code owners can guard each."""
    found = []
    for path in (policy.path(policy.review.folder) / role_folder(role)).glob("*.json"):
        with stored(path, ["approval"], FORMAT, "record of a review") as record:
            dates = [datetime.date.fromisoformat(record[key]) for key in ("date", "next_review")]
            due = min(dates[1], dates[0] + datetime.timedelta(policy.review.every_days))
            if record["decision"] not in DECISIONS:
                raise ValueError(f"the decision must be one of {DECISIONS}")
            if record["model"] == policy.model.name and role_folder(record["role"]) == role_folder(role):
                kept = {key: str(record[key]) for key in ("by", "decision", "note")}
                kept |= {"date": dates[0].isoformat(), "next_review": due.isoformat()}
                found.append(kept | {"number": int(record["number"]), "hashes": dict(record["hashes"])})
    return sorted(found, key=lambda record: (record["number"], record["date"], DECISIONS.index(record["decision"])))


def records_in_force(policy: Policy, role: str, today: datetime.date) -> list[Json]:
    """A role's records, less approvals that are dated after today. A wrong date does not silence a dissent."""
    return [
        record
        for record in records_of(policy, role)
        if record["date"] <= today.isoformat() or record["decision"] == "dissent"
    ]


def standing_dissents(policy: Policy, today: datetime.date) -> list[Json]:
    """Every dissent that is its author's last word, whichever version it was about."""
    found = []
    for role in policy.review.roles:
        last_word = {record["by"]: record for record in records_in_force(policy, role, today)}
        for record in last_word.values():
            if record["decision"] == "dissent":
                found.append({"role": role, "by": record["by"], "date": record["date"], "note": record["note"]})
    return found


def _superseded(records: Sequence[Json], latest: Json | None, hashes: Mapping[str, str]) -> list[Json]:
    """Dissent that no longer counts. If it was about another version, it is kept until its author decides again."""
    last_word = {record["by"]: record for record in records}
    return [
        {key: record[key] for key in ("by", "date", "note")} | {"same_version": record["hashes"] == hashes}
        for record in records
        if record["decision"] == "dissent"
        and record is not latest
        and (record["hashes"] == hashes or record is last_word[record["by"]])
    ]


def _role_status(policy: Policy, role: str, hashes: Mapping[str, str], today: datetime.date) -> Json:
    records = records_in_force(policy, role, today)
    current = [record for record in records if record["hashes"] == hashes]
    on_file = [record for record in records_of(policy, role) if record["hashes"] == hashes]
    latest: Json | None = None
    changed = []
    if current:
        latest = current[-1]
        blocks = latest["decision"] == "dissent" and policy.review.dissent_blocks
        expired = today.isoformat() > latest["next_review"] and not blocks
        status = "expired" if expired else latest["decision"]
    elif on_file:
        latest, status = on_file[-1], "postdated"
    elif records:
        latest, status = records[-1], "outdated"
        changed = [name for name in hashes if latest["hashes"].get(name) != hashes[name]]
    else:
        status = "missing"
    shown = {key: latest and latest[key] for key in ("by", "date", "next_review", "note")}
    superseded = _superseded(records, latest, hashes)
    return {"role": role, "status": status, "changed": changed, **shown, "superseded": superseded}


def _role_with_changes(role: Json) -> str:
    if role["changed"]:
        return f"{role['role']} (the {listing(role['changed'])} changed)"
    return str(role["role"])


def board_status(policy: Policy, hashes: Mapping[str, str], today: datetime.date) -> Json:
    """Where each role stands on exactly this policy, model and evidence."""
    roles = [_role_status(policy, role, hashes, today) for role in policy.review.roles]
    said = []
    for status, words in _STATUS_WORDS.items():
        if named := [_role_with_changes(role) for role in roles if role["status"] == status]:
            said.append(f"{words}: {listing(named, 20)}.")
    said = said or ["Every role has approved."]
    if dissenters := [f"{old['by']} ({r['role']})" for r in roles for old in r["superseded"]]:
        said.append(f"Superseded dissent: {listing(dict.fromkeys(dissenters), 20)}.")
    statuses = {role["status"] for role in roles}
    blocked = "dissent" in statuses and (policy.review.dissent_blocks or statuses == {"dissent"})
    return {
        "verdict": "fail" if blocked else "inconclusive" if statuses - set(DECISIONS) else "pass",
        "text": " ".join(said),
        "roles": roles,
        "hashes": dict(hashes),
    }
