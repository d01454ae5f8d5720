"""Long-running servers for people and other programs."""
