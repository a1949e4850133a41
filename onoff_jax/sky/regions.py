"""The on aperture and the off ring, as sets of pixels."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onoff_jax.engine.rows import Floats
from onoff_jax.errors import InputError
from onoff_jax.io.images.geometry import Geometry
from onoff_jax.io.tables.numbers import PLAIN

_EDGE = 2e-9
"""A centre this close to an edge, in squared radii, lies on it."""
_HEADER_ROUNDING = 1e-7
_PIXELS = ("pix", "px", "pixel", "pixels")
_ANGLES = {"d": "deg", "°": "deg", "'": "arcmin", '"': "arcsec"}


class Circle(NamedTuple):
    """The offsets with xx dx² + 2 xy dx dy + yy dy² ≤ 1, which are an ellipse of pixels."""

    xx: float
    xy: float
    yy: float

    def scaled(self, area: float) -> "Circle":
        """The circle with so many times the area."""
        return Circle(self.xx / area, self.xy / area, self.yy / area)

    @property
    def matrix(self) -> Floats:
        return np.array([[self.xx, self.xy], [self.xy, self.yy]])

    @property
    def area(self) -> float:
        return math.pi / math.sqrt(self.xx * self.yy - self.xy**2)

    @property
    def extent(self) -> tuple[float, float]:
        """How far it reaches in y and in x."""
        return math.sqrt(self.xx) * self.area / math.pi, math.sqrt(self.yy) * self.area / math.pi

    def chord(self, x: Floats, dy: Floats) -> tuple[Floats, Floats]:
        """The first pixel of the circle about `x`, `dy` rows away, and the one past the last."""
        square = 1 / self.xx - (self.yy / self.xx - (self.xy / self.xx) ** 2) * dy**2
        half = np.copysign(np.sqrt(np.abs(square)), square)
        middle = x - self.xy / self.xx * dy if self.xy else x
        first = np.ceil(middle - half)
        return first, np.maximum(np.floor(middle + 1 + half), first)

    def holds(self, dy: Floats, dx: Floats) -> NDArray[np.bool_]:
        first, end = self.chord(np.zeros(1), dy)
        return (first <= dx) & (dx < end)


class Region(NamedTuple):
    """The pixels whose centres lie in one circle, and not in a smaller one."""

    outer: Circle
    hole: Circle | None = None

    @property
    def reach(self) -> tuple[int, int]:
        """How many rows and columns it takes on either side of the pixel that holds its centre."""
        rows, columns = (math.floor(extent + 0.5) for extent in self.outer.extent)
        return rows, columns

    def mask(self) -> NDArray[np.bool_]:
        """Its pixels about a pixel's centre."""
        dy, dx = (np.arange(-reach, reach + 1.0) for reach in self.reach)
        inside = self.outer.holds(dy[:, None], dx)
        return inside if self.hole is None else inside & ~self.hole.holds(dy[:, None], dx)


class Length(NamedTuple):
    """In degrees or in pixels."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.12g}{self.unit}"


def read_length(given: Any, option: str, geometry: Geometry) -> Length:
    """An angle or a number of pixels, from text, a number or an astropy Quantity."""
    wanted = f"give `{option}` in an angle's unit or in pixels, as in 0.1deg or 5pix, not {given!r}"
    text = f"{given.value} {given.unit}" if hasattr(given, "unit") else str(given)
    if not (found := re.fullmatch(rf"\s*(?P<value>{PLAIN})\s*(?P<unit>\S*)\s*", text)):
        raise InputError(wanted)
    value, unit = float(found["value"]), found["unit"]
    # A bare 0.1 on the sky is surely meant in degrees, but 2 could be either.
    if not 0 < value < math.inf or (value < 1 and not unit and geometry.sky):
        raise InputError(wanted)
    if not unit or unit in _PIXELS:
        return Length(value, "pix")
    from astropy.units import Unit

    try:
        value *= Unit(_ANGLES.get(unit, unit)).to("deg")
    except ValueError:
        raise InputError(wanted) from None
    if geometry.sky is None:
        raise InputError(f"The image has no WCS; give `{option}` in pixels, as in 5pix.")
    return Length(value, "deg")


def read_ring(given: Any, geometry: Geometry) -> tuple[Length, Length]:
    """The inner and outer radius, from a pair or from text such as `0.5:0.8deg`."""
    radii = given.split(":") if isinstance(given, str) else [*given] if np.iterable(given) else []
    if len(radii) != 2:
        raise InputError(f"give `ring` as two radii, such as 0.5:0.8deg, not {given!r}")
    inner, outer = radii
    if isinstance(given, str) and re.fullmatch(PLAIN, inner.strip()):
        inner += re.sub(PLAIN, "", outer, count=1)
    return read_length(inner, "ring", geometry), read_length(outer, "ring", geometry)


def _circle(radius: Length, option: str, geometry: Geometry) -> Circle:
    """An angle is measured in the image's plane, whose pixels may be oblong or skewed."""
    steps = np.eye(2)
    if radius.unit == "deg":
        assert geometry.sky
        steps = geometry.sky.pixel_scale_matrix
    (xx, xy), (_, yy) = (steps.T @ steps / radius.value**2).tolist()
    if not math.hypot(geometry.height, geometry.width) ** 2 * min(xx, yy) >= 0.25:
        raise InputError(f"`{option}` reaches {radius}, far beyond the image; check its unit.")
    # An angle of a whole number of pixels is to stay one, though the header rounds their size.
    pixels = max(round(xx**-0.5), 1)
    if radius.unit == "deg" and np.allclose(
        np.multiply([xx, xy, yy], pixels**2), [1, 0, 1], 0, 2 * _HEADER_ROUNDING
    ):
        return Circle(1, 0, 1).scaled(pixels**2)
    return Circle(xx, xy, yy)


def aperture(radius: Length, geometry: Geometry) -> Region:
    """The pixels up to a radius, and on it."""
    return Region(_circle(radius, "radius", geometry).scaled(1 + _EDGE))


def annulus(radii: tuple[Length, Length], on: Region, geometry: Geometry) -> Region:
    """The pixels between two radii and on them, but for any of the aperture."""
    inner, outer = (_circle(radius, "ring", geometry) for radius in radii)
    if not _lies_within(inner.scaled(1 + _EDGE), outer):
        raise InputError("give `ring` as the inner radius and then the larger, outer one")
    hole = inner.scaled(1 - _EDGE)
    if not _lies_within(on.outer, hole):
        if not _lies_within(on.outer, inner.scaled(1 + 2 * _EDGE)):
            raise InputError("The ring overlaps the aperture; start `ring` at `radius` or beyond.")
        hole = on.outer
    ring = Region(outer.scaled(1 + _EDGE), hole)
    if not ring.mask().any():
        raise InputError("The ring holds no pixel's centre; widen `ring`.")
    return ring


def _lies_within(small: Circle, large: Circle) -> bool:
    return bool(np.linalg.eigvalsh(small.matrix - large.matrix).min() >= 0)
