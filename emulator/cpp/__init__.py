"""Unmodified Ascend C kernels and programs. docs/cpp.md says how they are built and run."""

from ascemu.cpp.module import Entry, Module, load, run
from ascemu.cpp.operators.aclnn import aclnn_headers
from ascemu.cpp.operators.loading import load_operator

__all__ = ["Entry", "Module", "aclnn_headers", "load", "load_operator", "run"]
