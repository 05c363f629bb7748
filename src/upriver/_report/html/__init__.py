"""One page design for `check --format html`, `why`'s report and the viewer."""

from upriver._report.html.report import Page, examine, render
from upriver._report.html.why import write_why_report

__all__ = ["Page", "examine", "render", "write_why_report"]
