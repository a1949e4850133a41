"""What `analyze` returns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from astropy.table import Table
    from pandas import DataFrame

_SHOWN_ROWS = 10


class Result:
    """Each row's measurement and results, as arrays of one shape. A bad row's results are NaN.

    The columns are attributes: `n_on`, `n_off`, `alpha`, `log_b01`, `bayes_z`, `mode`, `hpd_low`,
    `hpd_high`, `upper_limit`, `excess`, `li_ma` and `status`. A known `background` is there in
    place of `n_off` and `alpha`, and `containment` and `leakage` are if they were given.
    """

    def __init__(self, columns: Mapping[str, NDArray[Any]], settings: dict[str, Any]) -> None:
        vars(self).update(columns)
        self._names = tuple(columns)
        self.settings = settings
        """The levels, the prior and alpha_sigma."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> NDArray[Any]: ...

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, flattened."""
        return {name: np.ravel(getattr(self, name)) for name in self._names}

    def to_table(self) -> "Table":
        """An astropy table, with the settings as its metadata."""
        from astropy.table import Table

        return Table(self.columns(), meta=self.settings)

    def to_pandas(self) -> "DataFrame":
        """A pandas frame, with the settings as its `attrs`."""
        from pandas import DataFrame

        frame = DataFrame(self.columns())
        frame.attrs.update(self.settings)
        return frame

    def __repr__(self) -> str:
        size, settings = self.status.size, self.settings
        title = (
            f"{size:,} {'row' if size == 1 else 'rows'}; {100 * settings['hpd']:.10g}% HPD interval"
            f" and {100 * settings['upper_limit']:.10g}% upper limit"
        )
        if settings["prior"] == "flat":
            title += " with the flat prior; log_b01 and bayes_z with the Jeffreys prior"
        half = _SHOWN_ROWS // 2
        shown = [*range(size)] if size <= _SHOWN_ROWS else [*range(half), None, *range(-half, 0)]
        cells = [
            [name] + ["…" if i is None else f"{getattr(self, name).flat[i]:.6g}" for i in shown]
            for name in self._names
        ]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
        return "\n".join([title, *("  ".join(line) for line in zip(*padded, strict=True))])
