"""A distributed, focused web crawler on Scrapy and Redis."""
