"""One Scrapy process's part in a crawl: the leases and turns that it holds."""
