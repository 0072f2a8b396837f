"""False rates and delays of the alerts on a feed's health, and the errors of the recent figure."""

import itertools

import numpy as np
from simulations import feed_health as feeds

YEARS = 300
rng = np.random.default_rng(0)


def report(title, alarm, *design, **fault):
    """The share of healthy years with an alert, and the batches that a fault takes to raise one."""
    false = np.mean([alarm(rng, *design) is not None for _ in range(YEARS)])
    delays = []
    for start in rng.integers(30, 60, 100).tolist():
        place = alarm(rng, *design, **fault, start=start)
        delays.append(np.inf if place is None else place - start + 1)
    print(f"{title}: false in {false:.1%} of years, median delay {np.median(delays):g} batches")


for name, days in feeds.FEEDS.items():
    false, waits = zip(*(feeds.stops(days, rng) for _ in range(20)), strict=True)
    print(f"Feed on {name}: {sum(false)} false stops in 20 years, alert {np.median(waits):g} days after the last")
for size, days_off, fall in [(4000, 1, 0.005), (4000, 0.05, 0.005), (4000, 0.3, 0.15), (50, 0.5, 0.02)]:
    report(f"Volume {size}, {days_off} on days off, to {fall}", feeds.volume_alarm, size, days_off, fall=fall)
for size, rate in [(4000, 0.6), (20, 0.6), (200, 0.01), (4000, 0.001)]:
    report(f"All denied, {size} a day at {rate}", feeds.decision_alarm, size, rate)
for size, rate, days_off in [(4000, 0.6, 1), (4000, 0.6, 0.5), (20, 0.6, 1), (4000, 0.05, 1)]:
    report(f"Rate {rate} of {size}, odds {days_off} on days off", feeds.collapse_alarm, size, rate, days_off, fall=0.1)
for name, days in feeds.FEEDS.items():
    print(f"Feed on {name}: {feeds.false_gaps(days)} false gaps in a year")
for spread, days_off in [(0.1, 1), (0.25, 1), (0.25, 0.3)]:
    false = np.mean([len(feeds.surge_notes(rng, spread, days_off)) for _ in range(100)])
    starts = rng.integers(30, 90, 100).tolist()
    found = [
        np.mean([at in feeds.surge_notes(rng, spread, days_off, copies, at) for at in starts]) for copies in (2, 4)
    ]
    print(f"Volume varies by {spread}, {days_off} on days off: {false} false notes a year; x2, x4: {np.array(found)}")
for size, ratio in itertools.product((100, 5000), (0.9, 0.85, 0.8, 0.7)):
    ends = [feeds.canary_alarm(rng, ratio, size) or np.inf for _ in range(100)]
    print(f"Canary of {size} at {ratio}: alert in {np.isfinite(ends).mean():.0%}, median day {np.median(ends):g}")
for sizes, share in [((2000, 500), 0.02), ((2000, 500), 0.1), ((200, 50), 0.05)]:
    report(f"Missing {share} of {sizes}, one up by 0.15", feeds.missing_alarm, sizes, share, raised=0.15)
for title, design, settings in [
    ("steady", feeds.varying_days, {"spread": 0, "sizes": (2000, 500)}),
    ("2 points", feeds.varying_days, {}),
    ("2 points, lasting", feeds.varying_days, {"memory": 0.7}),
    ("returning", feeds.returning_people, {}),
]:
    for ratio in (0.8, 0.76):
        covers, fails, passes = feeds.recent_figures(design, ratio, 400, **settings)
        print(f"Recent, {title}, at {ratio}: covers {covers:.1%}, fails {fails:.1%}, passes {passes:.1%}")
