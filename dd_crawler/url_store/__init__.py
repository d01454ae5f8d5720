"""The unique-URL store: a gRPC service through which crawls skip what others have covered."""
