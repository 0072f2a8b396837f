"""How did each group fare? The audit, its parts, hidden subgroups and sample sizes."""
