"""Whose fault a failure is decides what becomes of it."""


class InkmillError(Exception):
    """A failure with a message fit for the user."""


class PageError(InkmillError):
    """One file or page cannot be read. It becomes a failed row and the job goes on."""


class SetupError(InkmillError):
    """A model, program or setting is missing or wrong. It stops the job and is never blamed on a page."""


class UsageError(SetupError):
    """The request itself makes no sense, such as an unknown option."""


class DeviceError(SetupError):
    """The GPU failed. Every later call may fail too, so the process should be replaced."""
