"""Consent and age gates: sites that show their pages only after a redirect has set a cookie."""
