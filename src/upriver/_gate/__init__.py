"""Checks traces: lists the files, runs the detectors on each run, and decides what fails."""
