"""The commands. The menu and Scrapy's own commands import them all: keep the imports light."""
