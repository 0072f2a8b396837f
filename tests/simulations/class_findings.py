"""How often an audit of several classes establishes a finding."""

import numpy as np

import evenhand


def established(classes, sizes, tilt=0.0, runs=1000):
    """The share of runs with any established finding, and with one on precision.

    Every group has the same recalls. `tilt` makes the first class commoner in the first group, and so its precision
    higher.
    """
    rng = np.random.default_rng(0)
    decided = 0.5 / classes + 0.5 * np.eye(classes)
    base_rates = np.tile(np.geomspace(1, 0.2, classes), (len(sizes), 1))
    base_rates[0, 0] *= 1 + tilt
    chances = (base_rates[:, :, None] * decided).reshape(len(sizes), -1) / base_rates.sum(1, keepdims=True)
    group, label, decision = np.indices((len(sizes), classes, classes)).reshape(3, -1)
    keys = {"g": group, "y": label, "d": decision}
    options = {"decision": "d", "label": "y", "count": "n", "task": "multiclass", "totals": "keep"}
    of_any = of_precision = 0
    for _ in range(runs):
        result = evenhand.audit(keys | {"n": rng.multinomial(sizes, chances).ravel()}, "g", **options)
        metrics = [finding.metric for finding in result.findings if finding.established]
        of_any += bool(metrics)
        of_precision += any(metric.startswith("precision") for metric in metrics)
    return of_any / runs, of_precision / runs
