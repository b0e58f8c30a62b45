from tests.ops.isolation import own_registry  # noqa: F401
