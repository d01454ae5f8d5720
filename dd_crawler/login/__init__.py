"""Login walls, forms and sessions, and the secrets that they need."""
