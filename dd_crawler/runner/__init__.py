"""`dd-crawler run`: starting the workers of one machine, watching them, and summing up."""
