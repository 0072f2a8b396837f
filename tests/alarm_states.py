"""Comparing the alarms' saved states."""

import base64
import json
import zlib

import numpy as np
import pytest


def leaves(value, path=()):
    """Each number or text of a state's JSON by its path, with packed arrays spread out."""
    if isinstance(value, dict) and "packed" in value:
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(value["packed"])), "<f8")
        value = {"shape": value["shape"], "numbers": numbers.tolist()}
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}


def assert_same_state(text, other):
    """Sums over many batches at once are rounded in another order, so the last digits may differ."""
    assert leaves(json.loads(text)) == pytest.approx(leaves(json.loads(other)), nan_ok=True, abs=1e-9)
