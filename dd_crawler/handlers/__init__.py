"""Scrapy's downloader and download handlers."""
