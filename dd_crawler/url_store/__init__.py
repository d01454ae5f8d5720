"""The unique-URL store: its protocol, its client, and what a crawl may say to it."""
