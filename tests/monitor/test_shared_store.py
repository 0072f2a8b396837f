"""Many models in one store, on SQLite and on PostgreSQL."""

import pytest
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor

RULES = POLICY.model_dump(exclude_defaults=True)
FINE, BROKEN = counted([1200, 290], [2000, 500]), counted([1200, 150], [2000, 500])


def monitor_of(model, store, **tables):
    return Monitor(RULES | {"model": {"name": model}} | tables, store)


def test_another_models_policy_on_this_store_is_kept_apart(any_store):
    credit, hiring = monitor_of("credit", any_store), monitor_of("hiring", any_store)
    credit.add(BROKEN, "2027-01")
    before = credit.report()
    with pytest.raises(InputError, match=r'no model "hiring".*"credit"'):
        hiring.status()

    status = hiring.add(FINE, "2027-01")
    assert status.added == {"2027-01": "added"}
    assert status.alerts == []
    assert status.limits[0].estimate.value == pytest.approx(0.58 / 0.6)
    hiring.add(FINE, "2027-02")
    assert hiring.remove("2027-01").batches == 1
    assert credit.report() == before
