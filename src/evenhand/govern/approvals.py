"""The board's records: one small file for each decision, bound to what was decided on."""

import datetime
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from evenhand.data.tally import Tally
from evenhand.errors import InputError, closest, listing
from evenhand.govern.policy import Policy, role_folder
from evenhand.output import json_text, stored, write_text
from evenhand.result import Json

FORMAT = 1
DECISIONS = ("approve", "conditions", "dissent")


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _file_hashes(policy: Policy, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        path = policy.path(name)
        for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            try:
                with file.open("rb") as opened:
                    found.append(
                        f"{file.relative_to(path).as_posix()} {hashlib.file_digest(opened, 'sha256').hexdigest()}"
                    )
            except OSError as error:
                raise InputError(f'The policy names "{name}", which cannot be read: {error.strerror}.') from error
    return found


def hashes_of(policy: Policy, tallies: Sequence[Tally]) -> dict[str, str]:
    """The hashes of the policy, the model's files and the evidence: the data's files, or a frame's counts."""
    data = sorted(file["sha256"] for file in tallies[0].files)
    counts = [tally.without_scores().sha256() for tally in tallies]
    graphs = [limit.graph for limit in policy.limit if limit.graph]
    return {
        "policy": _digest([policy.sha256, *_file_hashes(policy, graphs)]) if graphs else policy.sha256,
        "model": _digest(_file_hashes(policy, policy.model.files)),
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
                kept = {key: str(record[key]) for key in ("by", "decision", "note", "date")} | {"next_review": f"{due}"}
                found.append(kept | {"number": int(record["number"]), "hashes": dict(record["hashes"])})
    return sorted(found, key=lambda record: (record["number"], record["date"], DECISIONS.index(record["decision"])))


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


def board_status(policy: Policy, hashes: Mapping[str, str], today: datetime.date) -> Json:
    """Where each role stands on exactly this policy, model and evidence."""
    roles: list[Json] = []
    for role in policy.review.roles:
        records = records_of(policy, role)
        latest = next(
            (record for record in reversed(records) if record["hashes"] == hashes), records[-1] if records else None
        )
        changed = [name for name in hashes if latest and latest["hashes"].get(name) != hashes[name]]
        if latest is None or changed:
            status = "outdated" if changed else "missing"
        else:
            stands = latest["decision"] == "dissent" and policy.review.dissent_blocks
            status = "expired" if today.isoformat() > latest["next_review"] and not stands else latest["decision"]
        shown = {key: latest and latest[key] for key in ("by", "date", "next_review", "note")}
        roles.append(
            {
                "role": role,
                "status": status,
                "changed": changed,
                **shown,
                "superseded": _superseded(records, latest, hashes),
            }
        )
    said = [
        f"{words}: {listing(named, 20)}."
        for status, words in {
            "dissent": "Dissent",
            "missing": "No record",
            "outdated": "Outdated",
            "expired": "Expired",
            "conditions": "With conditions",
        }.items()
        if (
            named := [
                r["role"] + f" (the {listing(r['changed'])} changed)" * bool(r["changed"])
                for r in roles
                if r["status"] == status
            ]
        )
    ]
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
