"""Files and frames, to checked columns, to a `Tally`."""
