"""Reports and their exports."""

from ascemu.report.report import Report, build_report
from ascemu.report.reports import Reports

__all__ = ["Report", "Reports", "build_report"]
