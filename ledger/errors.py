"""The root error, and the translation of operating-system failures into it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

UNDECODABLE = (ValueError, RecursionError)
"""What decoders raise for bytes from outside: bad syntax, shape or encoding, and deep nesting."""


class LorelogError(Exception):
    """A failure that a user can act on. `code` is stable; `hint` names the next step."""

    def __init__(self, code: str, message: str, hint: str = "", *, field: str = "") -> None:
        """Make the error. `field` names the input at fault, for a form to show the message by."""
        super().__init__(message)
        self.field = field
        self.code = code
        self.message = message
        self.hint = hint

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "hint": self.hint}


class StorageError(LorelogError):
    """A file could not be read or written. What was committed before is intact."""


class DamagedDatabase(StorageError):
    """A file is not the database it should be."""


def disk_full(path: object) -> StorageError:
    return StorageError(
        "disk_full",
        f"The disk is full, so {path} could not be written.",
        "Free some space and try again. What was stored before is intact.",
    )


def explained(error: BaseException) -> LorelogError:
    """Turn any exception into a `LorelogError` that can be shown to a user."""
    if isinstance(error, LorelogError):
        return error
    if isinstance(error, OSError):
        return _from_os_error(error)
    return LorelogError(
        "internal",
        f"lorelog failed unexpectedly: {type(error).__name__}: {error}",
        "Please report it with `lorelog doctor --report`. LORELOG_DEBUG=1 shows where it failed.",
    )


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Mark any failure in the block as the fault of the input named `field`."""
    try:
        yield
    except LorelogError as error:
        error.field = field
        raise
    except OSError as cause:
        failure = explained(cause)
        failure.field = field
        raise failure from cause


def _from_os_error(error: OSError) -> StorageError:
    path = error.filename or "a file"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return disk_full(path)
    if error.errno == errno.ENOENT:
        folder = os.path.dirname(str(path))
        if folder and not os.path.exists(folder):
            message = f"{path} does not exist, and nor does its folder."
            return StorageError("not_found", message, f"Check the path, or make {folder} first.")
        return StorageError("not_found", f"{path} does not exist.", "Check the path.")
    return StorageError(
        "file_error",
        f"Cannot use {path}: {error.strerror or type(error).__name__}.",
        "Check the path, its owner and its permissions.",
    )
