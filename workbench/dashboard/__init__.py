"""The live dashboard, and the page that it shares with the report."""

from workbench.dashboard.server import serve_dashboard

__all__ = ["serve_dashboard"]
