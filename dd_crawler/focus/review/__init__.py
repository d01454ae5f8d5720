"""Correcting a crawl: a sample of its pages, labels, a new topic, and the final model."""
