"""The harvest benchmark: what share of its fetches each order spends on relevant pages."""
