"""Reading files, and one module for each data set."""
