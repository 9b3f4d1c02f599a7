"""The error that every package raises for input it cannot take."""


class InputError(ValueError):
    """Bad input. The message is one sentence that names the cause and, if any, what would work."""
