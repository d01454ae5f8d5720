"""One URL at a time, with no Redis: for the `scrape` command, the HTTP API and MCP."""
