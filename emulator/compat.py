"""Running pyasc programs unmodified: `import asc` gives `ascemu.asc`, in this process only."""

from ascemu.scripts.mapping import install, pyasc, uninstall
from ascemu.scripts.running import run_script

__all__ = ["install", "pyasc", "run_script", "uninstall"]
