"""What changed between two periods, and where did that come from?"""
