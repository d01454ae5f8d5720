"""`dd-crawler doctor`: what works on this machine."""
