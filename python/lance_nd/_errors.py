"""The exceptions, sorted by what the caller should do next."""


class LanceNdError(Exception):
    """The base class, and the class of I/O errors."""


class TableNotFoundError(LanceNdError):
    """There is no table at the path."""


class TableExistsError(LanceNdError):
    """There is a table at the path already."""


class VersionNotFoundError(LanceNdError):
    """The version never existed, or a cleanup has removed it."""


class InvalidTableError(LanceNdError):
    """Not a lance-nd table, or one with a feature that this library lacks."""


class SchemaMismatchError(LanceNdError):
    """The data does not fit the table under the writer's casting mode."""


class CommitConflictError(LanceNdError):
    """Another commit made this one impossible. The table is unchanged."""


class CommitUnknownError(LanceNdError):
    """The commit may or may not have landed. Look at the table before trying again."""


class CorruptError(LanceNdError):
    """A file of the table is damaged."""


class InvalidArgumentError(LanceNdError, ValueError):
    """A bad option, predicate or input."""


_BY_KIND = {error.__name__.removesuffix("Error"): error for error in LanceNdError.__subclasses__()}


def from_kind(kind: str, message: bytes) -> LanceNdError:
    """The exception for an error of the native module."""
    return _BY_KIND.get(kind, LanceNdError)(message.decode(errors="replace"))
