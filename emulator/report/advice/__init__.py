"""Advice that was tried: the launch's trace is timed again with one thing changed, and what that saves is reported.

Each module here looks for its causes in the profile, which is cheap, and offers an `Experiment` for each with a
generous guess at the stake. Only the most promising are run.
"""

from __future__ import annotations

from ascemu.report.advice import banks, cores, sizes, transfers
from ascemu.report.advice.experiment import Baseline
from ascemu.report.advice.meetings import needless_meetings
from ascemu.report.advice.overlap import Overlap
from ascemu.report.model import Advice, Profile
from ascemu.report.outcome import Outcome

_MOST_EXPERIMENTS = 6


def advise(outcome: Outcome, profile: Profile) -> list[Advice]:
    if outcome.timing is None or not profile.lines:
        return []
    baseline = Baseline(outcome, profile)
    overlap = Overlap(baseline)
    offered = [each for causes in (transfers, banks, sizes, cores) for each in causes.experiments(baseline)]
    offered += overlap.experiments()
    promising = sorted((each for each in offered if baseline.is_worth(each.stake)), key=lambda each: -each.stake)
    found = [advice for each in promising[:_MOST_EXPERIMENTS] for advice in each.run()]
    kept = [each for each in found if baseline.is_worth(each.cycles)] + [
        *overlap.needless_sync(),
        *needless_meetings(baseline),
    ]
    return sorted(kept, key=lambda each: -each.cycles)
