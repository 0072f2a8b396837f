"""Why are groups treated differently? Proxies, like individuals and counterfactuals."""
