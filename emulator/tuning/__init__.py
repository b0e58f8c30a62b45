"""Tilings side by side, the search for the best, and a rule that chooses one from the shape.

A sweep goes from `strategies` and `plan` (what to run) through `search` (in which order) and `runner` (from the store,
or on workers) to `results`. `ranking` adds the views and the rule.
"""

from ascemu.tuning.ranking import Ranking
from ascemu.tuning.results import Candidate
from ascemu.tuning.rule import Rule
from ascemu.tuning.sweeps import compare, tune

__all__ = ["Candidate", "Ranking", "Rule", "compare", "tune"]
