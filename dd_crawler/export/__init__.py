"""Items and logs, and the files that keep them safe."""
