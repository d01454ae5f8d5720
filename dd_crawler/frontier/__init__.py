"""A crawl's shared state in Redis: queues, leases, permits and a key-value store."""
