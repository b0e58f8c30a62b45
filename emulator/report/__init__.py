"""Reports and their exports."""

from ascemu.report.report import Report, build_report

__all__ = ["Report", "build_report"]
