"""What the package raises and warns when the fault lies in its input."""

import errno
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TypeGuard

_FILTERS_LOCK = threading.RLock()


class InputError(ValueError):
    """A bad call or file. The message is one sentence that says what to do.

    It names an option as Python does, in backticks: `n_on`. A command shows that as its flag.
    """


class BadRowsWarning(UserWarning):
    """Some rows have no result: their values are NaN and their status names the cause."""


class ExportWarning(UserWarning):
    """An export's format could not hold some columns as they were."""


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Ignore a kind of warning, and afterwards put all filters back as they were.

    The filters belong to the whole process. If two threads did this at once, the last to finish
    would put back the other's changes for good.
    """
    with _FILTERS_LOCK, warnings.catch_warnings(action="ignore", category=category):
        yield


def is_system_error(error: BaseException | None) -> TypeGuard[OSError]:
    """Whether the system refused a call. That says nothing about a file's contents."""
    # A library's own OSError has no number, and a damaged file can ask for a seek to nowhere.
    return isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)


def unreadable(file: object, error: OSError) -> InputError:
    """The error for a file that the system will not let us read just now."""
    cause = os.strerror(error.errno) if error.errno else error
    return InputError(f"Cannot read {file} ({cause}); run again once it can be read.")


def printable(text: str) -> str:
    """A user's text on one line, unable to send commands to a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def check_count(name: str, count: int, least: int, most: int) -> int:
    """A whole number of points, draws or rows."""
    if not isinstance(count, Integral) or not least <= count <= most:
        raise InputError(f"give {name} as a whole number from {least} to {most:,}, not {count!r}")
    return int(count)
