"""The basic vector API."""

__all__: list[str] = []
