"""The basic cube API."""

__all__: list[str] = []
