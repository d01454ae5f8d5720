"""The spiders. Scrapy imports every module here at each start: keep the imports light."""
