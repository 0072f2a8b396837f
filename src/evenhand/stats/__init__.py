"""Intervals and tests: arrays in, arrays out. Nothing here knows of fairness."""
