"""The data sets of the notebooks, as `Data`. Each module reads the flat parameters."""
