"""Making model files: a page classifier from labelled pages, a link model from a crawl."""
