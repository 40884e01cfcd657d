"""The errors that commands print without a traceback."""


class InputError(ValueError):
    """A setting, file or model is wrong. The message says what, and how to mend it."""


class ProcessError(RuntimeError):
    """A training process was killed, or raised something else. The run's log has any traceback."""
