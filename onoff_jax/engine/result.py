"""What `analyze` returns."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine.rows import Codes, Floats

if TYPE_CHECKING:
    from astropy.table import Table
    from pandas import DataFrame

_SHOWN_ROWS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Each row's measurement and results, as arrays of one shape. A bad row's results are NaN."""

    n_on: Floats
    n_off: Floats
    alpha: Floats
    log_b01: Floats
    """ln of the odds of background alone over a signal, always with the Jeffreys prior."""
    bayes_z: Floats
    mode: Floats
    hpd_low: Floats
    hpd_high: Floats
    upper_limit: Floats
    excess: Floats
    li_ma: Floats
    status: Codes
    settings: dict[str, Any]
    """The levels, the prior and alpha_sigma."""

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, flattened."""
        return {field.name: np.ravel(getattr(self, field.name)) for field in fields(self)[:-1]}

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
            [field.name]
            + ["…" if i is None else f"{getattr(self, field.name).flat[i]:.6g}" for i in shown]
            for field in fields(self)[:-1]
        ]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
        return "\n".join([title, *("  ".join(line) for line in zip(*padded, strict=True))])
