"""Tilings side by side, and the search for the best."""

from ascemu.tuning.ranking import Candidate, Ranking
from ascemu.tuning.sweeps import compare, tune

__all__ = ["Candidate", "Ranking", "compare", "tune"]
