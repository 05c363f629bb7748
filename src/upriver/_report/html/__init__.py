"""One page design for `check --format html`, `why`'s report and the viewer."""

from upriver._report.html.report import PackedRun, pack_run, render
from upriver._report.html.why import write_why_report

__all__ = ["PackedRun", "pack_run", "render", "write_why_report"]
