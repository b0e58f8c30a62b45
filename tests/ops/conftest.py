from tests.cli.commands import command  # noqa: F401
from tests.ops.isolation import own_registry  # noqa: F401
