"""Populations with a known adjusted gap, and how often `evenhand.adjusted` covers it or reports one."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

import evenhand


@dataclass(frozen=True)
class Drawn:
    """One sample, how to read it, and the truth for every group against group 0."""

    data: dict
    gap: float
    odds_ratio: float | None = None
    options: dict = field(default_factory=dict)


def decisions(rng, sizes, base=-1.0, effect=0.5, copies=1, weighted=False, noise_factors=0):
    """A logistic truth. With `copies`, each person's row is repeated."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(group)) + 0.5 * (group > 0)
    region = rng.integers(3, size=len(group))
    outcome = rng.random(len(group)) < expit(base + 0.8 * x + 0.3 * region + effect * (group > 0))
    data = {"group": group, "x": x, "region": np.array(list("abc"))[region], "y": outcome}
    data |= {f"noise{i}": rng.normal(size=len(group)) for i in range(noise_factors)}
    options = {"decision": "y", "factors": [name for name in data if name not in ("group", "y")]}
    if weighted:
        data["w"] = rng.lognormal(size=len(group))
        options["weight"] = "w"
    if copies > 1:
        data = {name: np.repeat(column, copies) for name, column in {**data, "id": np.arange(len(group))}.items()}
        options["id"] = "id"
    nodes, masses = np.polynomial.hermite_e.hermegauss(40)
    linear = base + 0.8 * (nodes + np.array([[0], [0.5]])) + 0.3 * np.arange(3)[:, None, None]
    by_side = (expit(linear + effect) - expit(linear)).mean(axis=0) @ masses / masses.sum()
    return Drawn(data, by_side @ [sizes[0], sum(sizes[1:])] / sum(sizes), np.exp(effect), options)


def amounts(rng, sizes, skewed=False, spread=1.0, rows_each=1):
    """Pay with a gap of -0.3. The other groups' noise is `spread` times the reference's."""
    person = np.repeat(np.arange(sum(sizes)), rows_each)
    group = np.repeat(np.arange(len(sizes)), sizes)[person]
    x = rng.normal(size=len(group)) + 0.5 * (group > 0)
    noise = rng.lognormal(size=len(group)) - np.exp(0.5) if skewed else rng.normal(size=len(group))
    options = {"outcome": "y", "factors": ["x"]}
    if rows_each > 1:
        noise += rng.normal(size=sum(sizes))[person]
        options["id"] = "id"
    y = np.exp(x / 2) - 0.3 * (group > 0) + noise * np.where(group > 0, spread, 1)
    return Drawn({"group": group, "x": x, "y": y, "id": person}, -0.3, options=options)


def paired(rng, pairs, flipped=0.03):
    """Each CV under two names. The second name loses some of the offers that the first gets."""
    x = rng.normal(size=pairs)
    first = rng.random(pairs) < expit(x)
    second = first & (rng.random(pairs) > 2 * flipped)
    data = {"group": np.repeat([0, 1], pairs), "x": np.tile(x, 2), "y": np.r_[first, second]}
    data["id"] = np.tile(np.arange(pairs), 2)
    return Drawn(data, -flipped, options={"decision": "y", "factors": ["x"], "id": "id"})


def branches(rng, count=100, rows_each=15):
    """A term for each of many small branches, and an odds ratio of e."""
    branch = np.repeat(np.arange(count), rows_each)
    group = (rng.random(len(branch)) < 0.4).astype(int)
    level = np.linspace(-2, 1, count)[branch]
    data = {"group": group, "branch": branch, "y": rng.random(len(branch)) < expit(level + group)}
    options = {"decision": "y", "factors": ["branch"], "categorical": ["branch"]}
    return Drawn(data, (expit(level + 1) - expit(level)).mean(), np.e, options)


COVERAGE: dict[str, Callable[[np.random.Generator], Drawn]] = {
    "1,500 and 500": lambda rng: decisions(rng, [1500, 500]),
    "a group of 15": lambda rng: decisions(rng, [1000, 15]),
    "a reference of 20": lambda rng: decisions(rng, [20, 1000]),
    "60 and 40": lambda rng: decisions(rng, [60, 40]),
    "1% rate, a group of 200": lambda rng: decisions(rng, [5000, 200], base=-5.3),
    "1% rate, a group of 50": lambda rng: decisions(rng, [5000, 50], base=-5.3),
    "30 groups of 40": lambda rng: decisions(rng, [1000] + [40] * 30),
    "12 factors, 400 people": lambda rng: decisions(rng, [300, 100], noise_factors=10),
    "100 branches of 15": branches,
    "lognormal weights": lambda rng: decisions(rng, [1000, 100], weighted=True),
    "ten copies of 200 people": lambda rng: decisions(rng, [150, 50], copies=10),
    "200 paired CVs": lambda rng: paired(rng, 200),
    "amount, a group of 10": lambda rng: amounts(rng, [500, 10]),
    "amount, a noisy group of 15": lambda rng: amounts(rng, [500, 15], spread=3),
    "skewed amount, a group of 20": lambda rng: amounts(rng, [1000, 20], skewed=True),
    "skewed amount, a noisy group of 40": lambda rng: amounts(rng, [1000, 40], skewed=True, spread=2),
    "amount, 8 rows for 12 and 60 people": lambda rng: amounts(rng, [60, 12], rows_each=8),
}


def _ratio(rng, group):
    return rng.normal(36 + 5 * group, 7)


def _bunched(rng, group):
    """Brokers bring the reference group's files down to the limit."""
    ratio = _ratio(rng, group)
    return np.where((ratio > 43) & (ratio < 47) & (group == 0) & (rng.random(len(group)) < 0.7), 43, ratio)


def _income(rng, group):
    return rng.lognormal(11 - 0.6 * group, 0.9)


def _debt(rng, group):
    return rng.lognormal(size=len(group)) * (rng.random(len(group)) < 0.4 + 0.3 * group)


CURVES = {
    "a parabola": (_ratio, lambda x: expit(-2 + ((x - 36) / 8) ** 2)),
    "a cut at 43": (_ratio, lambda x: np.where(x > 43, 0.8, 0.08)),
    "a cut at 43, bunched": (_bunched, lambda x: np.where(x > 43, 0.8, 0.08)),
    "always denied over 43": (_ratio, lambda x: np.where(x > 43, 1, 0.08)),
    "three cuts": (_ratio, lambda x: 0.05 + 0.2 * (x > 36) + 0.4 * (x > 43) + 0.3 * (x > 50)),
    "log of a skewed income": (_income, lambda x: expit(15 - 1.5 * np.log(x))),
    "any debt at all": (_debt, lambda x: expit(-2 + 1.5 * (x > 0) + 0.3 * np.sqrt(x))),
}
"""How one factor is drawn for each group, and the chance of denial, which depends on it alone."""


def curved(rng, name, rows=100_000, penalty=0.0, blank=0.0, **options):
    """Denial by one of `CURVES`. `penalty` is a further chance of denial for group 1."""
    draw, chance = CURVES[name]
    group = (rng.random(rows) < 0.25).astype(int)
    x = draw(rng, group)
    denied = (rng.random(rows) < chance(x)) | (rng.random(rows) < penalty * group)
    data = {"group": group, "x": np.where(rng.random(rows) < blank, np.nan, x), "y": denied}
    return Drawn(data, penalty * (1 - chance(x).mean()), options={"decision": "y", "factors": ["x"], **options})


@functools.cache
def _population(name):
    """The values of a curve's factor in each group, to three figures, with their shares of everyone."""
    group = (np.arange(1_000_000) % 4 == 0).astype(int)
    x = CURVES[name][0](np.random.default_rng(0), group)
    unit = 10.0 ** (np.floor(np.log10(np.maximum(np.abs(x), 0.01))) - 2)
    x = np.round(np.round(x / unit) * unit, 4)
    values, sizes = zip(*(np.unique(x[group == side], return_counts=True) for side in (0, 1)), strict=True)
    return np.repeat([0, 1], [len(own) for own in values]), np.concatenate(values), np.concatenate(sizes) / len(x)


def curved_counts(rng, name, people=100_000, penalty=0.0, **options):
    """`curved` as a table of counts, which is far quicker to fit."""
    group, x, shares = _population(name)
    chance = CURVES[name][1](x)
    n = rng.multinomial(people, shares)
    denied = rng.binomial(n, np.minimum(chance + penalty * group * (1 - chance), 1))
    data = {"group": np.tile(group, 2), "x": np.tile(x, 2), "y": np.repeat([1, 0], len(x))}
    data["n"] = np.r_[denied, n - denied]
    return Drawn(
        data, penalty * (1 - shares @ chance), options={"decision": "y", "factors": "x", "count": "n", **options}
    )


def verdicts_at_the_limit(sizes, runs, seed=0):
    """How often the gate gives each verdict when the true adjusted gap is exactly the limit."""
    rng = np.random.default_rng(seed)
    columns = {"groups": "group", "decision": "y", "favorable": "negative", "reference": {"group": 0}}
    verdicts = Counter()
    for _ in range(runs):
        drawn = decisions(rng, sizes)
        limit = {"criterion": "adjusted_gap", "factors": drawn.options["factors"], "max_difference": float(drawn.gap)}
        policy = {"format": 1, "model": {"name": "m"}, "data": columns, "limit": [limit]}
        verdicts[evenhand.gate(drawn.data, policy).verdict] += 1 / runs
    return verdicts


@dataclass(frozen=True)
class Rates:
    """Shares of the groups that got a number, except `withheld`, which is of all."""

    covered: float
    odds_covered: float | None
    reported: float
    withheld: float


def rates(design, runs, seed=0):
    """Run a design many times."""
    rng = np.random.default_rng(seed)
    covered, odds_covered, reported, withheld = [], [], [], []
    for _ in range(runs):
        drawn = design(rng)
        for effect in evenhand.adjusted(drawn.data, "group", reference={"group": 0}, **drawn.options).effects:
            gap, odds = effect.adjusted, effect.odds_ratio
            withheld.append(gap.value is None)
            if gap.value is None:
                continue
            covered.append(gap.low <= drawn.gap <= gap.high)
            reported.append(not gap.low <= 0 <= gap.high)
            if drawn.odds_ratio is not None:
                odds_covered.append(odds.low <= drawn.odds_ratio <= (odds.high or np.inf))
    return Rates(
        np.mean(covered), np.mean(odds_covered) if odds_covered else None, np.mean(reported), np.mean(withheld)
    )
