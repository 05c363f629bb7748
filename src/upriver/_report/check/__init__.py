"""The output formats of `check`. Its HTML report is in `_report.html`."""
