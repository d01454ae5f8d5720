"""Watching and steering a crawl from outside, for the commands, the HTTP API and MCP alike."""
