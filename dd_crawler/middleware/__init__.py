"""Scrapy middlewares. They translate and call down, and hold no policy."""
