"""The models that score pages and links. Nothing here imports Scrapy or talks to Redis."""
