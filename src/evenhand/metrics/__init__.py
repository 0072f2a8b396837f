"""The catalogue of rates, gaps and criteria, on a `Tally`."""
