"""A batch's stored content, in this form and the one before it."""

import datetime
import json
import zlib

import numpy as np
import pytest

import evenhand
from evenhand.govern.policy import Policy
from evenhand.monitor.batches import batches_of
from evenhand.monitor.merging import Export, Merge
from evenhand.monitor.store_encoding import UNREADABLE, decode_batch, encode_tallies

RNG = np.random.default_rng(0)
ROWS = {
    "day": RNG.choice(["2027-01-04", "2027-01-05"], 600),
    "sex": RNG.choice(["f", "m", "Unknown"], 600),
    "score": np.where(RNG.random(600) < 0.02, np.nan, RNG.normal(size=600)),
    "paid": RNG.integers(2, size=600),
    "weight": RNG.uniform(0.5, 2, 600),
    "people": RNG.integers(1, 10**10, 600),
    "who": RNG.integers(200, size=600),
}
DATA = {
    "groups": "sex",
    "score": "score",
    "threshold": 0,
    "label": "paid",
    "drop_missing": True,
    "label_direction": "same",
}


def policy_with(**more):
    data = DATA | more | {"favorable": "positive"}
    return Policy.load({"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]})


def counted(policy, rows=ROWS, part=None):
    (batch,) = batches_of(rows, policy, None, "day", "week", None, datetime.date.min, {}, part=part)
    return batch


@pytest.mark.parametrize("more", [{}, {"weight": "weight"}, {"count": "people"}, {"id": "who"}])
def test_a_batch_and_its_pieces_come_back_exactly(more):
    batch = counted(policy_with(**more))
    back = decode_batch(batch.name, batch.day, None, encode_tallies(batch))
    assert back.days == ("2027-01-04", "2027-01-05")
    for before, after in zip([batch, *batch.pieces], [back, *back.pieces], strict=True):
        assert after.tally.to_dict() == before.tally.to_dict()


def test_any_damaged_byte_is_noticed():
    content = encode_tallies(counted(policy_with()))
    for place in [*range(12), *range(12, len(content), 997)]:
        with pytest.raises(UNREADABLE):
            decode_batch("b", "2027-01-04", None, content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])


def test_a_week_in_the_first_form_takes_another_day_as_a_part():
    policy = policy_with()
    monday, tuesday = (
        {name: rows[ROWS["day"] == day] for name, rows in ROWS.items()} for day in np.unique(ROWS["day"])
    )
    content = zlib.compress(json.dumps({"tally": evenhand.tally(monday, **DATA).to_dict(), "extras": {}}).encode())
    stored = decode_batch("2027-W01", "2027-01-04", None, content)

    def merged(new):
        return Merge(policy, stored, new, overwrite=False).result(Export.of([new], []))

    assert merged(counted(policy, monday))[0] == "unchanged"
    with pytest.raises(evenhand.InputError, match="--part"):
        merged(counted(policy, tuesday))
    assert merged(counted(policy, tuesday, part="tuesday"))[1].tally.n == np.isfinite(ROWS["score"]).sum()
