"""The output of the commands that show one run: `graph`, `taint` and `verdict`."""
