"""The error that every driver raises."""


class DeviceError(Exception):
    """A device is missing, busy or silent. The message names the cause and, where there is one, the fix."""
