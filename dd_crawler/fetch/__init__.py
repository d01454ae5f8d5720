"""Getting one URL: the HTTP client, its routes and address rules, and the browsers."""
