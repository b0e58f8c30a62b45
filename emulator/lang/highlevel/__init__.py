"""The high-level vector library."""

__all__: list[str] = []
