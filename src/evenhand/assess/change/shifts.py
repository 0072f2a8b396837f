"""What moved between two periods, for a pair of groups. Tables are (period, group, value, decision) weights."""

import numpy as np

from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate, Json
from evenhand.stats.bounds import Floats, normal_bounds, z_score

_DRAWS = 400


def _resampled(w: Floats, w2: Floats) -> Floats:
    """The table itself, then seeded draws with its cells' variances, on a new first axis."""
    unit = np.divide(w2, w, out=np.ones_like(w), where=w > 0)
    return np.concatenate([w[None], np.random.default_rng(0).poisson(w / unit, (_DRAWS, *w.shape)) * unit])


def mix_and_rate(w: Floats, w2: Floats, names: list[str | None], alpha: float) -> Json:
    """Kitagawa's split of the change in the ratio: who is in which segment, and how each segment fares."""
    tables = _resampled(w, w2)
    with np.errstate(divide="ignore", invalid="ignore"):
        people = tables.sum(-1)
        shares, rates = people / people.sum(-1, keepdims=True), tables[..., 1] / people
        rates = np.nan_to_num(np.where(people > 0, rates, rates[:, ::-1]))  # A new or lost segment is all mix.
        levels = np.einsum("dmgv,drgv->dmrg", shares, rates)
        ratio = levels[..., 0] / levels[..., 1]
    parts = {"mix": (ratio[:, 1] - ratio[:, 0]).mean(1), "rate": (ratio[:, :, 1] - ratio[:, :, 0]).mean(1)}
    found: Json = {
        name: estimate(normal_bounds(draws[0], np.ma.masked_invalid(draws[1:]).std(), alpha / 2)).to_dict()
        for name, draws in parts.items()
    }
    pull = np.array([1, -1]) / levels[0, 0, 0].clip(1e-9)
    moved = {
        "mix": pull @ np.nan_to_num(np.diff(shares[0], axis=0)[0] * (rates[0].mean(0) - levels[0, 0, 0, :, None])),
        "rate": pull @ np.nan_to_num(shares.mean(1) * np.diff(rates, axis=1)[:, 0]),
    }
    own = np.sign(parts["rate"][0]) * moved["rate"]
    most = int(own[0].argmax())
    # Some value always leads. It stands out if it has most of the change, and surely more than its size would give it.
    sizes = np.moveaxis(tables[:, 0, 0], -1, 0)  # The group's people with each decision, before.
    size = (sizes[..., most] / sizes.sum(-1).clip(1e-300)).max(0)
    excess = own[:, most] - size * own.sum(1)
    stands_out = own[0, most] > own[0].sum() / 2 and excess[0] > z_score(alpha / 2 / len(names)) * excess[1:].std()
    return found | {
        "most_mix": names[int((np.sign(parts["mix"][0]) * moved["mix"]).argmax())],
        "most_rate": names[most],
        "concentrated": bool(stands_out and len(names) > 1 and abs(parts["rate"][0]) > abs(parts["mix"][0])),
    }


def feature_shift(w: Floats, w2: Floats, alpha: float) -> Json:
    """How far a feature moved within each group, and how much more it tells them apart.

    Distances are the share of people who would have to change value (total variation). Noise alone makes them
    positive, so each interval reaches as far as noise could have moved it.
    """
    people = _resampled(w.sum(-1), w2.sum(-1))
    shares = people / people.sum(-1, keepdims=True).clip(1e-300)

    def distance(differences: Floats) -> tuple[Floats, Floats]:
        return np.abs(differences[0]).sum(-1) / 2, np.quantile(
            np.abs(differences[1:] - differences[0]).sum(-1) / 2, 1 - alpha / 2, axis=0
        )

    (moved, noise), (apart, doubt) = distance(shares[:, 1] - shares[:, 0]), distance(shares[:, :, 1] - shares[:, :, 0])
    link = apart[1] - apart[0]
    return {
        "shifts": [
            Estimate.of(value, max(value - reach, 0), min(value + reach, 1)).to_dict()
            for value, reach in zip(moved, noise, strict=True)
        ],
        "link_change": Estimate.of(link, link - doubt.sum(), link + doubt.sum()).to_dict(),
        "supported": float(max((moved - noise).max(), abs(link) - doubt.sum(), 0)),
    }
