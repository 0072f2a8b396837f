"""From the parts of a change to its likeliest cause, and what to do about it."""

from collections.abc import Sequence

from evenhand.errors import listing
from evenhand.metrics.table import group_name
from evenhand.parts import Json

_STEPS = {
    "noise": (
        "Do not change the model on this evidence. Pool more batches; a real change of this size would need more "
        "people to show."
    ),
    "population shift": (
        "The people have changed, not how like people are treated. Ask what changed in who applies, such as "
        "marketing, a channel or the economy. "
        "Retraining will not restore the ratio; whether parity is still the right limit is a question for the board."
    ),
    "feature drift": (
        "Check how these features are collected and computed, and test them again as proxies. Then retrain or refit "
        "the thresholds, and gate again."
    ),
    "label drift": (
        "Outcomes have moved while decisions have not. Check whether the label's definition, window or coverage "
        "changed; if not, the model is out of date."
    ),
    "changed model": (
        "Gate the new version against the old on the same rows (--incumbent), and roll back if it is worse."
    ),
    "changed treatment": (
        "Like people are being decided differently. Look for a change in the model, its threshold or a manual "
        "override, "
        "or for a feature that has drifted and is not named here."
    ),
    "unknown": "Name more segments and features, or add any labels that are missing, to find the cause.",
}


def _clear(estimate: Json) -> bool:
    return estimate["value"] is not None and ((estimate["low"] or 0) > 0 or (estimate["high"] or 0) < 0)


def next_steps(change: Json, versions_before: Sequence[str], versions_after: Sequence[str]) -> Json:
    """The likeliest cause, and plain steps. It is a reading of associations, not a proof."""
    direction = 1 if (change["change"]["value"] or 0) > 0 else -1
    parts = {name: direction * part["value"] for name, part in change["causes"].items() if part["value"] is not None}
    mixed = [
        s["segment"]
        for s in change["segments"]
        if _clear(s["mix"]) and direction * s["mix"]["value"] > direction * s["rate"]["value"]
    ]
    moved = [feature["feature"] for feature in change["features"] if feature["supported"] > 0]
    treatment = parts.get("true_positive_rate", 0) + parts.get("false_positive_rate", 0)
    if not change["beyond_noise"]:
        offset = (
            parts
            and _clear(change["causes"]["base_rate"])
            and any(_clear(change["causes"][name]) for name in list(parts)[1:3])
        )
        cause = "label drift" if offset and parts["base_rate"] * treatment < 0 else "noise"
    elif (parts and parts["base_rate"] > treatment) or mixed:
        cause = "population shift"
    elif versions_before and set(versions_after) - set(versions_before):
        cause = "changed model"
    else:
        cause = "feature drift" if moved else "changed treatment" if parts else "unknown"
    steps = [_STEPS[cause]]
    if cause == "population shift":
        steps.append(
            f"The mix of {listing(mixed)} accounts for most of it."
            if mixed
            else "A change in how labels are recorded would look the same, so rule that out."
        )
    if cause not in ("noise", "unknown") and moved:
        steps.append(f"Features that moved: {listing(moved)}.")
    shares = [own / (own + other) for own, other in zip(change["n"], change["n_reference"], strict=True)]
    if change["beyond_noise"] and direction < 0 and shares[1] < 0.9 * shares[0]:
        steps.append(
            f"{group_name(change['group'])} has also shrunk beside {group_name(change['reference'])}. That pattern "
            f"can come from self-selection or "
            "a feedback loop, in which past decisions change who applies. These data can suggest that, and never "
            "prove it."
        )
    return {"cause": cause, "next_steps": steps}
