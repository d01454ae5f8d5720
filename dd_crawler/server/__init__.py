"""`dd-crawler serve` and `mcp`: the dashboard, the HTTP API, metrics and the MCP server."""
