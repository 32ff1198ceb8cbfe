"""What is made from finished runs' records: a page for each, comparisons, tables and figures."""

from console.report.replay import write_report

__all__ = ["write_report"]
