"""The error that the command line shows as one line, without a traceback."""


class InputError(Exception):
    """A file, setting or argument cannot be used. The message names the cause and, where there is one, the fix."""
