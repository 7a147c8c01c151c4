"""Measurements of our engine beside OpenNMT-py. README.md gives the method."""
