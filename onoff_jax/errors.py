"""What the package raises and warns when the fault lies in its input."""


class InputError(ValueError):
    """A bad call or file. The message is one sentence that says what to do."""


class BadRowsWarning(UserWarning):
    """Some rows have no result: their values are NaN and their status names the cause."""


def printable(text: str) -> str:
    """A user's text on one line, unable to send commands to a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)
