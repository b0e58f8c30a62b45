"""The Matmul API."""

__all__: list[str] = []
