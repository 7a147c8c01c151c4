"""The errors that a user is meant to read."""


class InputError(ValueError):
    """A file, a parameter or an argument is wrong. The message says which, where and why."""


class RunError(RuntimeError):
    """Work that was asked for correctly did not finish."""
