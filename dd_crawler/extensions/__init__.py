"""Scrapy extensions, pipelines and feed storages."""
