"""The high-level API: Matmul and the vector library, built from basic instructions."""

from ascemu.lang.highlevel import *
from ascemu.lang.matmul import *
