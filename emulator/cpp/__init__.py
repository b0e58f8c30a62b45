"""Unmodified Ascend C kernels and programs. docs/cpp.md says how they are built and run."""

from ascemu.cpp.module import Entry, Module, load, run

__all__ = ["Entry", "Module", "load", "run"]
