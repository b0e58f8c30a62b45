"""The high-level API: Matmul and the vector library, built from basic instructions."""

import typing as _typing

from ascemu.jit.pyasc import lacking as _lacking
from ascemu.lang import highlevel as _highlevel
from ascemu.lang.highlevel import *
from ascemu.lang.matmul import *

# The same calls, with their words divided where C++ has a capital.
broad_cast = _highlevel.broadcast
cum_sum = _highlevel.cumsum
drop_out = _highlevel.dropout
ge_glu = _highlevel.geglu
log_soft_max = _highlevel.log_softmax
re_glu = _highlevel.reglu
simple_soft_max = _highlevel.simple_softmax
soft_max = _highlevel.softmax
swi_glu = _highlevel.swiglu
top_k = _highlevel.topk
un_pad = _highlevel.unpad
adjust_soft_max_res = _highlevel.adjust_softmax_res

if not _typing.TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any name
    __all__ = [name for name in dir() if name[0].isalpha()]  # under pytest a module also has names such as @pytest_ar
    __getattr__ = _lacking.module_getattr(__name__)
