"""OGIP spectra (OGIP/92-007): the counts of a PHA file and its background, channel by channel."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onoff_jax.errors import InputError
from onoff_jax.io.fits import find_extension, open_hdus
from onoff_jax.io.units import conversion

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Spectrum:
    """An on/off spectrum. Each array has one value a channel."""

    path: Path
    channel: NDArray[np.int64]
    """As numbered in the file, usually from 0 or from 1."""
    n_on: Floats
    n_off: Floats
    alpha: Floats
    """EXPOSURE × BACKSCAL × AREASCAL, of the source over that of the background."""
    areascal: Floats
    """The source's AREASCAL, which also scales a model's counts."""
    quality: NDArray[np.int64]
    """0 for a good channel; otherwise the source's flag or, failing that, the background's."""
    grouping: NDArray[np.int64]
    """-1 where a channel continues a group."""
    exposure: float
    """In seconds."""
    target: str
    """The OBJECT keyword."""
    background: Path
    rmf: Path | None
    """Where RESPFILE points. Like `arf` it need not exist."""
    arf: Path | None

    @property
    def good(self) -> NDArray[np.bool_]:
        return np.asarray(self.quality == 0)

    @property
    def group(self) -> NDArray[np.intp]:
        """Each channel's group, counted from 0."""
        starts = self.grouping != -1
        starts[:1] = True
        return np.asarray(np.cumsum(starts) - 1)

    def energy_bounds(self) -> tuple[Floats, Floats]:
        """Each channel's lower and upper energy in keV: the EBOUNDS of the RMF or of the PHA."""
        for path in (self.rmf, self.path):
            if path is None or not path.is_file():
                continue
            with open_hdus(path) as hdus:
                if (bounds := find_extension(hdus, "EBOUNDS")) is None:
                    continue
                rows = match_channels(self.channel, bounds.data["CHANNEL"], self.path, path)
                low, high = (
                    bounds.data[name][rows].astype(float) * to_kev(bounds.columns[name].unit, path)
                    for name in ("E_MIN", "E_MAX")
                )
                return np.minimum(low, high), np.maximum(low, high)
        if self.rmf is None:
            fault = "it names no RESPFILE"
        else:
            state = "has no EBOUNDS" if self.rmf.is_file() else "is missing"
            fault = f"its response {self.rmf} {state}"
        raise InputError(
            f"The energies of {self.path} are unknown because {fault}; "
            "supply the response, or choose a band with `channels`."
        )

    def in_band(self, low: float, high: float) -> NDArray[np.bool_]:
        """The channels that lie wholly between two energies in keV."""
        e_min, e_max = self.energy_bounds()
        # The bounds are often single precision.
        return (e_min >= low * (1 - 1e-6)) & (e_max <= high * (1 + 1e-6))


def read_spectrum(
    path: str | Path, extension: str | None = None, *, known_background: bool = False
) -> Spectrum:
    """Read a type I PHA file and the background that it names or holds.

    A `known_background` need not be observed counts: it may be a model's, rates, or absent.
    """
    path = Path(path)
    with open_hdus(path) as hdus:
        on = _source_extension(hdus, path, extension)
        n_on = _counts(on, f"The spectrum {path}")
        channel = on.data["CHANNEL"].astype(np.int64)
        if _linked(path, on, "CORRFILE")[0] and on.header.get("CORRSCAL") != 0:
            raise InputError(
                f"{path} names a CORRFILE, and corrected counts are not Poisson counts; "
                "set CORRFILE to NONE to use the counts as they were observed."
            )

        background, where = _linked(path, on, "BACKFILE")
        if background is not None and not background.is_file():
            raise InputError(
                f"The background {background}, which {path.name} names, is missing; "
                "put it there or correct BACKFILE."
            )
        background = background or path
        with open_hdus(background) as others:
            taken = hdus.index(on) if background.samefile(path) else None
            if known_background and taken is not None and sum(map(is_spectrum, others)) == 1:
                off, n_off = on, np.zeros(len(n_on))
            else:
                off = _background_extension(others, where, taken, path, background)
                n_off = (
                    _expected_counts(off, background)
                    if known_background
                    else _counts(off, f"The background in {background}")
                )
            rows = match_channels(channel, off.data["CHANNEL"], path, background)
            off_scale = _scale(off, background)[rows]
            off_quality = _per_channel(off, "QUALITY", background, 0)[rows]

        quality = _per_channel(on, "QUALITY", path, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            alpha = _scale(on, path) / off_scale
        return Spectrum(
            path=path,
            channel=channel,
            n_on=n_on,
            n_off=n_off[rows],
            alpha=alpha,
            areascal=_per_channel(on, "AREASCAL", path, 1),
            quality=np.where(quality != 0, quality, off_quality).astype(np.int64),
            grouping=_per_channel(on, "GROUPING", path, 0).astype(np.int64),
            exposure=float(_per_channel(on, "EXPOSURE", path).mean()),
            target=str(on.header.get("OBJECT") or "").strip(),
            background=background,
            rmf=_linked(path, on, "RESPFILE")[0],
            arf=_linked(path, on, "ANCRFILE")[0],
        )


def is_spectrum(hdu: Any) -> bool:
    from astropy.io import fits

    return (
        isinstance(hdu, fits.BinTableHDU)
        and "SPECTRUM" in (hdu.name, _word(hdu, "HDUCLAS1"))
        and _has(hdu, "CHANNEL")
    )


def match_channels(
    channel: NDArray[np.int64], others: NDArray[Any], path: Path, other_path: Path
) -> NDArray[np.intp]:
    """The row of another file for each channel. One file may count from 0, the other from 1."""
    others = others.astype(np.int64)
    if len(others) == len(channel) and {int(others[0]), int(channel[0])} == {0, 1}:
        others += channel[0] - others[0]
    if not np.isin(channel, others).all():
        raise InputError(
            f"{other_path} lacks some channels of {path}; use files made with the same binning."
        )
    if len(others) >= 2 * len(channel) and channel[0] <= 1:
        raise InputError(
            f"{other_path} has {len(others)} channels and {path} has {len(channel)}; "
            "use files made with the same binning."
        )
    order = np.argsort(others)
    return order[np.searchsorted(others, channel, sorter=order)]


def _word(hdu: Any, keyword: str) -> str:
    return str(hdu.header.get(keyword) or "").strip().upper()


def _has(hdu: Any, column: str) -> bool:
    return column in (name.upper() for name in hdu.columns.names)


def to_kev(unit: str | None, path: Path) -> float:
    is_kev = not unit or unit.lower() == "kev"
    return 1.0 if is_kev else conversion(unit, "keV", f"the energies in {path}")


def _linked(path: Path, hdu: Any, keyword: str) -> tuple[Path | None, str | None]:
    """The file that a keyword names, relative to the spectrum, and the extension after it."""
    value = str(hdu.header.get(keyword) or "").strip()
    name, extension = value, None
    if suffixed := re.fullmatch(r"(.*)(?:\[(.+)\]|\+([0-9]+))", value):
        name, extension = suffixed[1], suffixed[2] or suffixed[3]
    if name.lower() in ("", "none"):
        return None, extension
    linked = path.parent / name
    # Archives gzip files, and users unpack them, without rewriting the keywords.
    spellings = (linked, Path(f"{linked}.gz"), Path(str(linked).removesuffix(".gz")))
    return next((spelling for spelling in spellings if spelling.is_file()), linked), extension


def _source_extension(hdus: Any, path: Path, extension: str | None) -> Any:
    found = [find_extension(hdus, extension)] if extension else hdus
    spectra = [hdu for hdu in found if is_spectrum(hdu)]
    if not spectra:
        raise InputError(f"{path} has no SPECTRUM extension; give an OGIP PHA file.")
    sources = [hdu for hdu in spectra if _word(hdu, "HDUCLAS2") != "BKG"]
    if not sources:
        raise InputError(f"{path} is a background spectrum; give the source's PHA file instead.")
    if len(sources) > 1:
        sources = [hdu for hdu in sources if any(_linked(path, hdu, "BACKFILE"))] or sources
    if len(sources) > 1:
        numbers = ", ".join(str(hdus.index(hdu)) for hdu in sources)
        raise InputError(f"{path} has spectra in extensions {numbers}; choose one with `table`.")
    return sources[0]


def _background_extension(
    hdus: Any, extension: str | None, taken: int | None, path: Path, background: Path
) -> Any:
    """`taken` is the source's own extension, where both lie in one file."""
    found = [find_extension(hdus, extension)] if extension else hdus
    spectra = [hdu for hdu in found if is_spectrum(hdu) and hdus.index(hdu) != taken]
    marked = [hdu for hdu in spectra if _word(hdu, "HDUCLAS2") == "BKG"]
    if marked or (taken is not None and not extension):
        spectra = marked or [hdu for hdu in spectra if _word(hdu, "HDUCLAS2") != "TOTAL"]
    if len(spectra) == 1:
        return spectra[0]
    if not spectra and taken is not None:
        raise InputError(f"{path} has no background; name the off spectrum in its BACKFILE.")
    raise InputError(
        f"{background} holds {len(spectra)} spectra that could be the background of {path.name}; "
        "name one in BACKFILE, as FILE[EXTENSION]."
    )


def _counts(hdu: Any, what: str) -> Floats:
    """The observed counts. The method holds for nothing else."""

    def refuse(fault: str) -> InputError:
        return InputError(f"{what} {fault}; the on/off analysis needs the observed counts.")

    if _word(hdu, "HDUCLAS2") == "NET":
        raise refuse("holds net counts, with the background already subtracted")
    if not _has(hdu, "COUNTS") or _word(hdu, "HDUCLAS3") == "RATE":
        raise refuse("holds rates" if _has(hdu, "RATE") or _has(hdu, "COUNTS") else "has no COUNTS")
    if hdu.data["COUNTS"].ndim > 1 or hdu.data["COUNTS"].dtype.kind == "O":
        raise InputError(f"{what} is a type II file of many spectra; split it into type I files.")
    counts: Floats = hdu.data["COUNTS"].astype(np.float64)
    if not len(counts):
        raise refuse("has no channels")
    if isinstance(null := hdu.columns["COUNTS"].null, int):
        counts[counts == null] = np.nan
    if (counts < 0).any():
        raise refuse("has negative counts, as net counts do")
    if (np.abs(counts - np.round(counts)) > 1e-6).any():
        raise refuse("has counts that are not whole, so it is modelled or scaled")
    if hdu.header.get("POISSERR") is False and not _has_poisson_errors(hdu, counts):
        raise refuse("has errors that are not Poisson (POISSERR = F), so it is modelled or scaled")
    return counts


def _expected_counts(hdu: Any, path: Path) -> Floats:
    if _has(hdu, "COUNTS") and _word(hdu, "HDUCLAS3") != "RATE":
        return _per_channel(hdu, "COUNTS", path)
    rate = _per_channel(hdu, "RATE" if _has(hdu, "RATE") else "COUNTS", path)
    return rate * _per_channel(hdu, "EXPOSURE", path)


def _has_poisson_errors(hdu: Any, counts: Floats) -> bool:
    """Some pipelines write out √N, or Gehrels' 1 + √(N + ¾), in place of POISSERR = T."""
    if not _has(hdu, "STAT_ERR"):
        return False
    error, n = hdu.data["STAT_ERR"][counts > 0], counts[counts > 0]
    usual = (np.sqrt(n), 1 + np.sqrt(n + 0.75))
    return bool(np.isclose(error, usual, rtol=0.01).any(axis=0).all())


def _per_channel(hdu: Any, name: str, path: Path, default: float | None = None) -> Floats:
    """A value that the standard allows as a column or, if it is constant, as a keyword."""
    if _has(hdu, name):
        return np.array(hdu.data[name], np.float64)
    try:
        return np.full(len(hdu.data), float(hdu.header.get(name, default)))
    except (TypeError, ValueError):
        raise InputError(f"{path} gives no number for {name}; add that keyword.") from None


def _scale(hdu: Any, path: Path) -> Floats:
    scale = _per_channel(hdu, "EXPOSURE", path) * _per_channel(hdu, "BACKSCAL", path)
    scale *= _per_channel(hdu, "AREASCAL", path, 1)
    if not (scale > 0).any():
        raise InputError(f"EXPOSURE × BACKSCAL × AREASCAL is not positive in {path}; correct it.")
    return scale
