"""What pyasc has that Ascend C does not."""

__all__: list[str] = []
