"""Data movement."""

__all__: list[str] = []
