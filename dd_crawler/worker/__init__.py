"""One Scrapy process's part in a crawl: the leases and permits that it holds."""
