"""The one error that commands print without a traceback."""


class InputError(ValueError):
    """A setting, file or model is wrong. The message says what, and how to mend it."""
