"""What a site allows, and what its replies say about its health."""
