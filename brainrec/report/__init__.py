"""Figures, tables and the page, drawn from saved results."""

from brainrec.report.page import write_report

__all__ = ["write_report"]
