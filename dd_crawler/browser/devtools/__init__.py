"""Rendering. A back end only opens tabs; all that happens in one is written once, on DevTools."""
