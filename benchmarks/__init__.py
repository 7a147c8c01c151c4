"""Measurements of our engine beside OpenNMT-py. docs/performance.md gives the method."""
