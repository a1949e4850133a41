"""What `analyze_map` returns."""

from functools import cached_property
from typing import TYPE_CHECKING

from onoff_jax.engine.result import Result
from onoff_jax.io.block import Column
from onoff_jax.io.results.export.images import image_hdus
from onoff_jax.io.results.reader import as_table, pixel_columns
from onoff_jax.io.results.text import as_numbers, as_text, number_type
from onoff_jax.io.results_writer import Rows
from onoff_jax.sky.job import SkyAnalysis
from onoff_jax.sky.trials import Trials, fit_trials

if TYPE_CHECKING:
    from astropy.io.fits import HDUList
    from astropy.table import Table
    from pandas import DataFrame


class SkyResult(Result):
    """A `Result` whose columns have units, and whose table has further columns."""

    def __init__(self, rows: Rows, sky: SkyAnalysis, shape: tuple[int, ...]) -> None:
        numbers = {name: x.reshape(shape) for name, x in rows.columns.items() if name != "name"}
        super().__init__(numbers, sky.settings())
        self._sky = sky

    @property
    def units(self) -> dict[str, str]:
        """Of the columns that have one."""
        return self._sky.described_columns()["units"]

    def _table(self, before: dict[str, Column], after: dict[str, Column]) -> "Table":
        units = self.units
        columns = before | {x: Column(y, unit=units.get(x)) for x, y in self.columns().items()}
        for own_name, column in after.items():
            name = own_name
            while name in columns or (name != own_name and name in after):
                name = f"input_{name}"
            columns[name] = column
        return as_table(columns, self.settings | self._sky.described_columns())

    def to_pandas(self) -> "DataFrame":
        """The same as a pandas frame, with the settings as its `attrs`."""
        frame = self.to_table().to_pandas()
        frame.attrs.update(self.settings)
        return frame


class MapResult(SkyResult):
    """The columns of a `Result`, each in the shape of the image, and the image's `wcs`."""

    def __init__(self, rows: Rows, sky: SkyAnalysis) -> None:
        self.geometry, self.wcs = sky.given.geometry, sky.given.geometry.wcs
        self.aperture = sky.given.regions.on.outer
        super().__init__(rows, sky, self.geometry.shape)

    @cached_property
    def trials(self) -> Trials:
        """The law of the map's trials, which is simulated when it is first needed."""
        trials = fit_trials(self._sky.given, self._sky.analysis.device)
        assert trials
        return trials

    def to_table(self) -> "Table":
        """An astropy table with a row for each pixel."""
        return self._table({}, pixel_columns(self.geometry.shape, slice(None)))

    def to_hdulist(self) -> "HDUList":
        """An image extension for each column, as `onoff export` writes them."""
        images = {name: getattr(self, name) for name in self._names}
        attributes = {"settings": self.settings, **self._sky.described_columns()}
        return image_hdus(images, self.geometry, attributes)


class Photometry(SkyResult):
    """The columns of a `Result` for each position, after `x_pixel` and `y_pixel`."""

    def __init__(self, rows: Rows, sky: SkyAnalysis) -> None:
        super().__init__(rows, sky, (-1,))
        self._rows = rows
        if "name" in rows.columns:
            self.name = as_text(rows.columns["name"])

    def to_table(self) -> "Table":
        """An astropy table, which ends with the columns of the table of positions."""
        named = "name" in self._rows.columns
        columns = dict(self._rows.input)
        for name in self._sky.numerals:
            if dtype := number_type([columns[name].values]):
                columns[name] = as_numbers(columns[name], dtype)
        return self._table({"name": Column(self._rows.columns["name"])} if named else {}, columns)
