"""The timing model."""
