"""`evenhand.adjusted` against statsmodels with marginal effects: python benchmarks/adjusted_speed.py [ROWS]"""

import sys
import time

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import evenhand

FACTORS = [f"x{i}" for i in range(20)]


def applications(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    group = (rng.random(rows) < 0.2).astype(int)
    values = rng.normal(size=(rows, len(FACTORS))) + 0.1 * group[:, None]
    denied = rng.random(rows) < expit(-1.5 + values @ np.linspace(-0.3, 0.5, len(FACTORS)) + 0.3 * group)
    return pd.DataFrame(values, columns=FACTORS).assign(group=group, denied=denied.astype(int))


def with_statsmodels(frame: pd.DataFrame) -> float:
    fit = sm.Logit(frame["denied"], sm.add_constant(frame[["group", *FACTORS]])).fit(disp=0, cov_type="HC0")
    return fit.get_margeff(dummy=True).margeff[0]


def with_evenhand(frame: pd.DataFrame, *, linear: bool) -> float:
    return (
        evenhand.adjusted(frame, "group", decision="denied", factors=FACTORS, linear=linear).effects[0].adjusted.value
    )


if __name__ == "__main__":
    frame = applications(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
    jobs = {
        "statsmodels, straight lines": with_statsmodels,
        "Evenhand, straight lines": lambda frame: with_evenhand(frame, linear=True),
        "Evenhand, curves": lambda frame: with_evenhand(frame, linear=False),
    }
    for name, job in jobs.items():
        job(frame[:5000])
        wall, processor = time.perf_counter(), time.process_time()
        gap = job(frame)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(f"{name:28} {wall:6.2f} s ({processor:.2f} s of CPU), gap {gap:.6f}", flush=True)
