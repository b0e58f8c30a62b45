"""Running pyasc programs unmodified: `import asc` gives `ascemu.asc`, in this process only."""

from ascemu.compat.mapping import install, pyasc, uninstall
from ascemu.compat.scripts import run_script

__all__ = ["install", "pyasc", "run_script", "uninstall"]
