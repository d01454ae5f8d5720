"""Recognising links that change something on a site, such as "Delete" and "Log out"."""
