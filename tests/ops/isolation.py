import pytest

from ascemu.ops import registry


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """What a test registers ends with it."""
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(registry, "listeners", [])
