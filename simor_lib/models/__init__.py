"""One file for each architecture, and the parts that they share."""
