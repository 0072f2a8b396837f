"""The store of batches, and the alerts that are raised on it."""
