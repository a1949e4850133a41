"""Row status codes. They are stored in result files, so they are never renumbered."""

from enum import IntEnum

MAX_COUNT = 1e10
MIN_ALPHA, MAX_ALPHA = 1e-8, 1e4
MIN_CONTAINMENT = 1e-8
MIN_LEVEL, MAX_LEVEL = 0.1, 1 - 1e-7


class Status(IntEnum):
    """Why a row has no result; 0 means that it has one."""

    GOOD = 0
    MISSING = 1
    NEGATIVE_COUNT = 2
    ALPHA_NOT_POSITIVE = 3
    COUNT_TOO_LARGE = 4
    ALPHA_OUT_OF_RANGE = 5
    NOT_CONVERGED = 6
    BAD_ARGUMENT = 7
    BAD_SPECTRUM = 8
    BAD_SHARE = 9

    @property
    def message(self) -> str:
        """The cause in words."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.GOOD: "good",
    Status.MISSING: "a value is missing, masked or NaN",
    Status.NEGATIVE_COUNT: "a count is negative",
    Status.ALPHA_NOT_POSITIVE: "alpha is zero or negative",
    Status.COUNT_TOO_LARGE: "a count is above 1e10",
    Status.ALPHA_OUT_OF_RANGE: "alpha is outside 1e-8 to 1e4",
    Status.NOT_CONVERGED: "the computation did not converge",
    Status.BAD_ARGUMENT: "an argument other than the counts and alpha is out of range",
    Status.BAD_SPECTRUM: "the spectrum cannot be used, for the reason in the column fault",
    Status.BAD_SHARE: (
        "containment or leakage is outside 0 to 1, or containment is not above alpha times leakage"
    ),
}
