"""The policy, the release gate, review records and adverse-impact tables."""
