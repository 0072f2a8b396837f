"""Score audits and the subgroup scan: `python benchmarks/measure_speed.py`."""

import numpy as np
import pandas as pd
from audit_speed import GROUPS, frame
from simulations.measure_coverage import scan_table
from timing import best, header, row

import evenhand


def main():
    from aif360.detectors import bias_scan

    header("10M rows", "Decision audit", "Score audit", "Ratio")
    for dtype in ("str", "category"):
        data = frame(10**7, dtype).assign(p=np.random.default_rng(0).random(10**7))
        for groups in (["race"], list(GROUPS)):
            plain, scored = (
                best(
                    lambda given=given, data=data, groups=groups: evenhand.audit(
                        data, groups, label="label_value", **given
                    ).to_dict()
                )
                for given in ({"decision": "score"}, {"score": "p", "threshold": 0.5})
            )
            row(f"{len(groups)} of {dtype}", plain, scored, f"{scored / plain:.1f}x")
    print()
    header("Scan of ten columns", "Evenhand", "AIF360 `bias_scan`", "Lead")
    for rows in (50_000, 1_000_000):
        data = pd.DataFrame(scan_table(rows, np.random.default_rng(0), planted=True))
        ours = best(lambda data=data: evenhand.scan(data, decision="d", label="y"))
        if rows > 50_000:
            row(f"{rows:,} rows", ours, "", "")
            continue
        binned = data.drop(columns=["d", "y"]).apply(lambda c: pd.qcut(c, 8, labels=False) if c.dtype == float else c)
        peer = best(
            lambda binned=binned, data=data: bias_scan(binned, data.d.astype(int), favorable_value=1, penalty=1)
        )
        row(f"{rows:,} rows", ours, peer, f"{peer / ours:.0f}x")


if __name__ == "__main__":
    main()
