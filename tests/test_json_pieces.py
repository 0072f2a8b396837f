"""The fast writer gives the very bytes of Python's own, on which the digests in approvals rest."""

import pickle

import numpy as np
import pytest

import evenhand
from evenhand.json_pieces import json_pieces
from evenhand.output import json_text
from evenhand.parts import Part


class Sample(Part, frozen=True, kw_only=True):
    before: str = "first"
    items: tuple[object, ...] = ()
    after: float = 0.0


TEXTS = ["1e-7", "x: 0.00001,", 'a "2e5', "ends in \\", '\\"1e3', "é 漢 😀 \x7f\x1f\n\u2028", "name\udce9", "true1"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("size", [3, 1200])
def test_numbers_of_every_size_and_awkward_text_are_spelt_as_python_spells_them(text, size):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=size) * 10.0 ** rng.integers(-25, 25, size)
    edges = (1e-4, 1e-5, 9.9e-5, 1e15, 1e16, -0.0, 5e-324, 1.7e308, 10.00001, 10**18, True, None)
    sample = Sample(before=text, items=(*edges, *({text: number} for number in numbers.tolist())), after=1e-7)
    assert "".join(json_pieces(sample)) == json_text(sample.to_dict())


@pytest.mark.parametrize("window", [1, 2, 3, 5, 8])
def test_a_number_is_respelt_wherever_a_window_of_the_search_ends(window, monkeypatch):
    monkeypatch.setattr("evenhand.json_pieces._WINDOW", window)
    sample = Sample(items=tuple({text: [1e-5, 1e16, 2.5e-7]} for text in TEXTS if text.isprintable()), after=3e-5)
    assert "".join(json_pieces(sample)) == json_text(sample.to_dict())


@pytest.fixture(scope="module")
def many_groups():
    rng = np.random.default_rng(0)
    data = {"area": [f"é{i}" for i in rng.integers(0, 700, 5000)]}
    data |= {"ok": rng.integers(0, 2, 5000), "paid": rng.integers(0, 2, 5000)}
    return evenhand.audit(data, "area", decision="ok", label="paid")


def test_an_audit_of_many_groups_is_written_as_its_dict_would_be(many_groups):
    assert many_groups.to_json() == json_text(many_groups.to_dict())


def test_its_groups_read_the_same_in_memory_as_once_saved(many_groups, tmp_path):
    many_groups.to_json(tmp_path / "audit.json")
    loaded = evenhand.load_result(tmp_path / "audit.json")
    assert any(one.value is None for entry in loaded.groups for one in entry.metrics.values())
    assert loaded.groups == many_groups.groups
    assert pickle.loads(pickle.dumps(many_groups.groups[0])) == loaded.groups[0]
