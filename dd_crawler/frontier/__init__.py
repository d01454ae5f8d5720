"""A crawl's shared state in Redis: queues, leases, turns and notes."""
