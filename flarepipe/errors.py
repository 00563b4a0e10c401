"""Failures that a user can act on. The command line prints them without a traceback."""


class FlarepipeError(Exception):
    """The message is complete: it names the cause and, where there is one, the remedy."""


class InputError(FlarepipeError):
    """A file, option or setting is wrong or ambiguous."""


class SourceError(FlarepipeError):
    """An outside service is unreachable, or its reply cannot be trusted."""


class StoreError(FlarepipeError):
    """The store cannot be read or written."""


class DamagedFileError(StoreError):
    """A file of the store is there, but is not what was written."""


class NotEnoughDataError(FlarepipeError):
    """The store does not yet hold what a stage needs."""
