"""The kernel language under its C++ names: `from ascemu import AscendC`.

Each name comes from a declaration in `asc`, `asc.adv` or `asc.lib.host`. `AscendC.pyi` lists them for editors.
"""

import builtins as _builtins

from ascemu.catalog import cpp_namespace as _namespace

_members = _namespace.members()
globals().update(_members)

__all__ = sorted(_members.keys() - vars(_builtins).keys())
__getattr__ = _namespace.missing
