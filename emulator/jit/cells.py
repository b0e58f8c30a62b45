"""The names of notebook cells. Python knows a cell by a temporary file, and Jupyter shows `Cell In[13]`."""

from __future__ import annotations

import linecache
import sys


def shown_name(filename: str) -> str:
    """A cell's name, under which its text can be read from now on. Any other file keeps its own."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    words = shell.compile.format_code_name(filename) if shell else None
    if not words:
        return filename
    name, lines = " ".join(words), linecache.getlines(filename)
    linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return name
