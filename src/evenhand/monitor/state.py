"""What the alarms remember between batches, and how that is saved."""

import base64
import dataclasses
import hashlib
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from evenhand.monitor.census import Census
from evenhand.monitor.samples import SurveyPool
from evenhand.monitor.store import SavedState
from evenhand.monitor.unshown import Audiences
from evenhand.monitor.vitals import Vitals
from evenhand.monitor.watch import WatchState
from evenhand.parts import Group
from evenhand.version import __version__

LAYOUT = 17
"""Raise it when a field of the state changes. State in any other layout is worked out again from the batches."""
_FLOAT = np.dtype("<f8")


@dataclass
class AlarmState:
    """It does not grow with the history, so a new last batch costs the same however many came before."""

    batches: int = 0
    """How many it has taken, which is the place of the next."""
    groups: dict[str, list[Group]] = field(default_factory=dict)
    """For each comparison, its groups in the order in which they first appeared. Watches number them so."""
    watches: dict[str, WatchState] = field(default_factory=dict)
    """For each check, by its key, the evidence so far."""
    surveys: dict[str, SurveyPool] = field(default_factory=dict)
    """For each check, the weighted people who wait until there are enough to judge."""
    censuses: dict[str, Census] = field(default_factory=dict)
    """For each attribute, who has been seen."""
    audiences: dict[str, Audiences] = field(default_factory=dict)
    """For each attribute of a recommender's items, which groups have been shown."""
    vitals: Vitals = field(default_factory=Vitals)
    """The feed's rhythm, volume and decisions."""
    read_otherwise: list[str] = field(default_factory=list)
    """The batches that may hold values that the policy has since called missing, or excluded."""
    batches_without_ids: int = 0
    """How many were counted without the policy's id."""


def save_state(state: AlarmState, policy_sha256: str) -> SavedState:
    """The state as text, sealed to the policy that it was reached under."""
    text = json.dumps(state, default=_plain)  # Python's own writer keeps NaN, which stands for an unseen group.
    return SavedState(text, _seal(text, policy_sha256, state.batches))


def load_state(saved: SavedState, policy_sha256: str, batches: int) -> AlarmState | None:
    """The saved state, or None if it is damaged, or from another layout, version, policy or number of batches."""
    if saved.seal != _seal(saved.text, policy_sha256, batches):
        return None
    return msgspec.convert(json.loads(saved.text), AlarmState, dec_hook=_array)


def is_of_another_policy(saved: SavedState, policy_sha256: str) -> bool:
    """Whether the policy has been edited since the state was saved."""
    return bool(saved.seal) and policy_sha256 not in saved.seal.split()


def _seal(text: str, policy_sha256: str, batches: int) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"{__version__} layout {LAYOUT} {policy_sha256} {batches} {digest}"


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        # Many groups make millions of numbers, which take seconds to write and read as decimals.
        packed = zlib.compress(value.astype(_FLOAT, copy=False).tobytes(), level=1)
        return {"shape": value.shape, "packed": base64.b64encode(packed).decode()}
    if dataclasses.is_dataclass(value):
        return {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def _array(_kind: type, saved: dict[str, Any] | float) -> object:
    if not isinstance(saved, dict):  # Arithmetic can leave a plain number where an array was.
        return np.array(saved, dtype=float)
    numbers = np.frombuffer(zlib.decompress(base64.b64decode(saved["packed"])), _FLOAT)
    return numbers.astype(float).reshape(saved["shape"])
