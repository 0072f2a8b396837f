"""Pages give nothing away of a group under five people, and hide no failure in doing so."""

import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand import mitigate, ranking
from evenhand.govern.withholding.applying import without_small_groups
from evenhand.monitor import delivery
from evenhand.result import KINDS

SMALL = ("Quux", "Zork")
DECIDED = {"decision": "ok", "favorable": "positive"}
LIMITS = [{"criterion": "four_fifths"}, {"criterion": "equalized_odds", "max_difference": 0.1}]


def people(first=1, second=0, *, size=200, few=2):
    """Three large groups, of which Black fares worst, and two small ones whose people fare as is given."""
    rng = np.random.default_rng(0)
    race = np.array(["Asian", "Black", "White"] * size + [SMALL[0]] * few + [SMALL[1]] * few)
    score = np.clip(rng.normal(0.55 - 0.2 * (race == "Black"), 0.2), 0.02, 0.98).round(3)
    repaid = (rng.random(len(race)) < score).astype(int)
    branch = rng.choice(["east", "west"], len(race))
    for name, is_good in zip(SMALL, (first, second), strict=True):
        score[race == name] = 0.917 if is_good else 0.083
        repaid[race == name] = is_good
        branch[race == name] = "east"
    ok = (score >= 0.5).astype(int)
    status = np.where(ok, np.where(repaid, "Hired", "Interviewed"), "Applied")
    return {"race": race, "score": score, "ok": ok, "repaid": repaid, "branch": branch, "status": status}


def policy(limits=LIMITS, **data):
    columns = {"groups": "race", "label": "repaid", **DECIDED, **data}
    return {"format": 1, "model": {"name": "credit"}, "data": columns, "limit": limits}


def audited(data, **options):
    return evenhand.audit(data, "race", label="repaid", score="score", **DECIDED | options)


def compared(data):
    order = np.argsort(np.isin(data["race"], SMALL), kind="stable")
    X, y, race = data["score"][order, None], data["repaid"][order], data["race"][order]
    return mitigate.compare(LogisticRegression(), X, y, race, methods=["reweighing"], test_size=0.5)


def ranked(data):
    users = np.arange(len(data["race"]))
    log = {"user": users, "item": np.where(data["ok"], "x", "y"), "rank": np.ones_like(users), "race": data["race"]}
    return ranking.audit(log, user_groups="race", relevant={"user": users, "item": ["x"] * len(users)})


def reranked(data):
    scores = np.column_stack([data["score"], np.full(len(data["score"]), 0.01)])
    return ranking.rerank(scores, ["star", "new"], k=1, floors={"new": 0.3}, user_groups=data["race"])


def left_out(data):
    also = {name: np.concatenate([values, values[-4:]]) for name, values in data.items()}
    also["gone"] = np.concatenate([np.zeros(len(data["ok"]), int), 1 - data["ok"][-4:]])
    return evenhand.audit(also, "race", **DECIDED, exclude={"gone": [1]})


def with_ids(data):
    repeated = {name: np.repeat(values, 4) for name, values in data.items()}
    return repeated | {"who": np.repeat(np.arange(len(data["ok"])), 4)}


def monitor(data, folder):
    """The small groups are in the last batch only."""
    watcher = evenhand.Monitor(policy(), folder / "store.db")
    for month in range(1, 4):
        watcher.add(data if month == 3 else people(few=0, size=200 + month), batch=f"2026-0{month}")
    return watcher


def side_by_side(data, folder):
    watcher = evenhand.Monitor(policy(), folder / "store.db")
    both = {name: np.tile(values, 2) for name, values in data.items()}
    watcher.add(both | {"model": np.repeat(["old", "new"], len(data["ok"]))}, batch="2026-01", version_column="model")
    return watcher.versions()


def overview(data, folder):
    monitor(data, folder)
    return evenhand.monitor_overview(folder / "store.db")


JOBS = {
    "audit": audited,
    "audit, with a reference": lambda data: audited(data, reference={"race": "White"}, thresholds=[0.3], quantiles=4),
    "audit, against a small group": lambda data: audited(data, reference={"race": SMALL[0]}),
    "audit, in strata": lambda data: audited(data, control="branch"),
    "audit, of intersections": lambda data: evenhand.audit(data, ["race", "branch"], label="repaid", **DECIDED),
    "audit, of ids": lambda data: audited(with_ids(data), id="who"),
    "audit, of tags": lambda data: evenhand.audit(data, tags={"race": ";"}, **DECIDED),
    "audit, of amounts": lambda data: evenhand.audit(data, "race", score="score", task="regression"),
    "audit, with rows left out": left_out,
    "scan": lambda data: evenhand.scan(data, ["race"], metric="selection_rate", decision="ok", min_size=1),
    "adjusted": lambda data: evenhand.adjusted(data, "race", factors="branch", reference={"race": "White"}, **DECIDED),
    "adjusted, against a small group": lambda data: evenhand.adjusted(
        data, "race", factors="branch", reference={"race": SMALL[0]}, **DECIDED
    ),
    "adjusted, of ids": lambda data: evenhand.adjusted(with_ids(data), "race", factors="branch", id="who", **DECIDED),
    "individual, of ids": lambda data: evenhand.individual(
        with_ids(data), ["branch"], groups="race", decision="ok", id="who", pairs=0
    ),
    "proxies": lambda data: evenhand.proxies(data, "race", ["score", "branch"], decision="ok"),
    "individual": lambda data: evenhand.individual(data, ["branch"], groups="race", decision="ok", pairs=0),
    "counterfactual": lambda data: evenhand.counterfactual(
        {name: data[name] for name in ("race", "score")},
        "race",
        graph=["race -> score"],
        model=lambda t: t["score"] > 0.5,
    ),
    "matched_files": lambda data: evenhand.matched_files(
        data, "race", factors=["score"], reference={"race": "White"}, **DECIDED
    ),
    "explain": lambda data: evenhand.explain_change(people(0, 0), data, "race", label="repaid", **DECIDED),
    "combined": lambda data: evenhand.combine(audited(data), evenhand.impact(data, "race", **DECIDED)),
    "comparison": compared,
    "ranking": ranked,
    "reranking": reranked,
    "gate": lambda data: evenhand.gate(data, policy()),
    "gate, of ids": lambda data: evenhand.gate(with_ids(data), policy(id="who")),
    "gate, against a small group": lambda data: evenhand.gate(data, policy(reference={"race": SMALL[0]})),
    "gate, in strata": lambda data: evenhand.gate(
        data, policy([{"criterion": "conditional_parity", "max_difference": 0.1}], control="branch")
    ),
    "review": lambda data: evenhand.review(data, policy()),
    "review, beside the model in use": lambda data: evenhand.review(
        data, policy(), incumbent="score", incumbent_threshold=0.6
    ),
    "funnel": lambda data: evenhand.funnel(
        data, "race", status="status", stages=["Applied", "Interviewed", "Hired"], rows="furthest"
    ),
    "impact": lambda data: evenhand.impact(data, "race", **DECIDED),
    "impact, in strata": lambda data: evenhand.impact(data, "race", control="branch", **DECIDED),
    "impact, of ids": lambda data: evenhand.impact(with_ids(data), "race", id="who", **DECIDED),
    "impact, of tags": lambda data: evenhand.impact(data, tags={"race": ";"}, **DECIDED),
}
STORE_JOBS = {
    "monitor": lambda data, folder: monitor(data, folder).report(),
    "side_by_side": side_by_side,
    "overview": overview,
}
WITHOUT_A_DIFFERENTIAL = {"sample_size", "law144"}
"""One reads no data, and a rule prescribes the other."""


def result_of(job, data, folder):
    if job in JOBS:
        return JOBS[job](data)
    folder.mkdir()
    return STORE_JOBS[job](data, folder)


def lines_of(result):
    """The page, folded parts and charts included, cut into rows, sentences and marks."""
    page = re.sub(r"<(script|style).*?</\1>|[0-9a-f]{64}", "", result.to_html(), flags=re.DOTALL)
    return re.split(r"</(?:tr|li|p|div|g|h\d|summary|caption|figcaption)>", page)


def naming_small(lines):
    return [line for line in lines if any(name in line for name in SMALL)]


def test_every_kind_is_covered():
    assert {job.split(",")[0] for job in JOBS | STORE_JOBS} | WITHOUT_A_DIFFERENTIAL == set(KINDS)


@pytest.mark.parametrize("job", JOBS | STORE_JOBS)
def test_a_page_does_not_show_how_a_small_group_fared(job, tmp_path):
    fates = [(1, 0), (0, 1), (0, 0)]
    one, swapped, neither = (result_of(job, people(*fate), tmp_path / str(fate)) for fate in fates)
    assert naming_small(lines_of(one)) == naming_small(lines_of(swapped)) == naming_small(lines_of(neither))
    if job.split(",")[0] not in ("comparison", "proxies", "individual"):  # These sample rows by their place.
        # The totals are the same, so nothing at all may differ.
        assert set(lines_of(one)) ^ set(lines_of(swapped)) == set()
    if job not in ("scan", "proxies", "counterfactual", "overview"):  # These pass over such groups by themselves.
        whole = [lines_of(result.with_words(withhold_under=0)) for result in (one, swapped, neither)]
        assert not whole[0] == whole[1] == whole[2]


@pytest.mark.parametrize("job", JOBS | STORE_JOBS)
def test_a_page_on_which_every_group_is_withheld_says_so(job, tmp_path):
    result = result_of(job, people(), tmp_path / "store").with_words(withhold_under=100_000)
    page = result.to_html()
    assert "withheld" in page
    assert not re.search(r"\bnan\b|>None<", re.sub(r"<(script|style|svg).*?</\1>", "", page, flags=re.DOTALL))


def test_five_people_are_shown_and_the_number_can_be_changed():
    result = audited(people(few=5))
    assert "0.917" in result.to_html()
    assert "0.917" not in result.with_words(withhold_under=6).to_html()


def test_the_json_the_terminal_and_the_result_itself_stay_whole():
    result = audited(people())
    before = result.to_json()
    assert "0.917" not in result.to_html()
    assert result.to_json() == before
    assert "0.917" in before
    assert re.search(r"Quux .*100\.0%", str(result))


def test_the_tables_of_local_law_144_stay_whole():
    data = {"sex": ["Male"] * 9 + ["Female"], "race": ["White"] * 10, "ok": [1, 0] * 5}
    result = evenhand.impact(data, sex="sex", race="race", **DECIDED)
    assert re.search(r"\| Female +\| +1 \| +0 \|", result.to_markdown())


def test_a_limit_that_only_a_small_group_breaks_is_still_said_to_be_broken():
    data = {"race": ["White", "White", "Quux"], "ok": [1, 0, 0], "n": [9990, 10, 4]}
    gated = evenhand.gate(data, policy(LIMITS[:1], label=None, count="n"))
    assert gated.verdict == "fail"
    assert "a limit is broken" in gated.to_markdown()
    assert "is not met" in evenhand.audit(data, "race", count="n", **DECIDED).to_markdown()
    assert "evidence supports is among" in evenhand.impact(data, "race", count="n", **DECIDED).to_markdown()


def test_a_gap_between_large_groups_is_still_shown():
    gated = evenhand.gate(people(), policy())
    assert gated.limits[0].pair.estimate.value == pytest.approx(0.417, abs=5e-4)
    assert re.search(r"Black.*0\.4(17|2)", gated.to_markdown())


@pytest.mark.parametrize("has_ids", [False, True])
def test_ratios_to_a_small_group_are_given_to_the_highest_of_the_rest(has_ids):
    repeated, options = (with_ids, {"id": "who"}) if has_ids else (dict, {})
    data, none_selected = repeated(people()), repeated(people(0, 0))
    shown, _ = without_small_groups(evenhand.impact(data, "race", **DECIDED, **options))
    expected = evenhand.impact(none_selected, "race", **DECIDED, **options).tables[0]
    assert shown.tables[0].reference == expected.reference
    large = [row for row in expected.groups if row.group["race"] not in SMALL]
    for row, own in zip(shown.tables[0].groups, large, strict=True):
        assert (row.below, row.verdict, row.shortfall) == (own.below, own.verdict, own.shortfall)
        ends = [own.ratio.value, own.ratio.low, own.ratio.high]
        assert [row.ratio.value, row.ratio.low, row.ratio.high] == pytest.approx(ends, rel=0.03 if has_ids else 1e-9)


@pytest.mark.parametrize(("under", "is_named"), [(None, True), (50, False)])
def test_a_breach_by_a_withheld_group_is_announced_without_its_figures(tmp_path, monkeypatch, under, is_named):
    sent = []
    monkeypatch.setattr(delivery, "_post", lambda _address, _id, event: sent.append(event))
    rules = policy(LIMITS[:1], label=None, count="n") | {"report": {"withhold_under": under}}
    watcher = evenhand.Monitor(rules, tmp_path / "store.db", webhook="http://127.0.0.1/never-called")
    status = watcher.add({"race": ["White", "White", "Quux"], "ok": [1, 0, 0], "n": [9000, 1000, 49]}, batch="2026-01")

    (event,) = sent
    assert (event.alert.kind, status.exit_status) == ("breach", 1)
    assert "Quux" in status.to_json()
    assert ("Quux" in str(event.to_dict())) == is_named
    for page in (watcher.report().to_markdown(), evenhand.monitor_overview(tmp_path / "store.db").to_markdown()):
        assert ("Quux" in page) == is_named
        assert "breach" in page.lower() or "broken" in page


def test_an_undefined_rate_does_not_tell_a_small_groups_outcome():
    gated = evenhand.gate(people(), policy())
    assert "undefined for" in gated.to_json()
    assert "undefined for" not in gated.to_html()


def test_a_dashboard_says_that_a_withheld_figure_is_outside_its_limit(tmp_path):
    page = monitor(people(), tmp_path).report().to_markdown()
    assert "a withheld figure lies outside its limit (four-fifths rule)" in page
    assert "Cannot be measured" not in page
