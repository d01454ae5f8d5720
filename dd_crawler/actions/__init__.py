"""Telling links that do something from links to something to read."""
