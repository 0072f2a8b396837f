"""Taking the figures of very small groups out of a result, before it is laid out for others to read."""
