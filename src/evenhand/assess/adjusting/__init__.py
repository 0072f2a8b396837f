"""The gap that remains between groups after legitimate factors."""
