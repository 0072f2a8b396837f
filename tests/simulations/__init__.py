"""Designs with a known truth. Tests run them briefly, and the scripts in benchmarks/ at length."""
