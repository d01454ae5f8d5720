"""Tables and charts made from a crawl's logs."""
