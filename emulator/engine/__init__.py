"""The engine: byte-addressed memories, and the cores that run records on them."""
