"""Scalar and system calls."""

__all__: list[str] = []
