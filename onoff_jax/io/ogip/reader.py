"""OGIP spectra (OGIP/92-007), each with the background and response that belong to it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.extensions import Extension, Kind, read_extensions
from onoff_jax.io.ogip.links import KEYWORDS, Link, existing, partner
from onoff_jax.io.ogip.patterns import NamedFile
from onoff_jax.io.ogip.pha import Counts, expected_counts, observed_counts, side_counts
from onoff_jax.io.ogip.response import ResponseFiles, SharedFiles
from onoff_jax.io.ogip.spectrum import DUBIOUS, Spectrum

IN_A_PHA_FILE = (Kind.SPECTRUM, Kind.BOUNDS)

_LABELS = ("SPEC_NUM", "ROWID", "TG_PART", "TG_M", "TIME", "ENDTIME")
_LIKE_A_BACKGROUND = re.compile(r"(?i)bkg|bgd|bgspec|nxb|back|(?<![a-z])(off|bg|bk|bak)(?![a-z])")

Named = Mapping[str, NamedFile]
"""By the options of `KEYWORDS`."""


class NotASourceError(InputError):
    """A file holds a background or a response, and no source's spectrum."""


class Unread(NamedTuple):
    """One spectrum of a file."""

    name: str
    read: Callable[[], Spectrum]
    link: Link | None = None
    """To this spectrum alone."""
    target: str = ""
    labels: Mapping[str, Any] = MappingProxyType({})


class Reader:
    """Reads spectra, and each file that they share once."""

    def __init__(self, *, known_background: bool = False, with_matrices: bool = False) -> None:
        """A `known_background` need not be observed counts: it may be a model's, or absent."""
        self.known_background = known_background
        self.backgrounds: set[Path] = set()
        """The files that have served as the background of another."""
        self._shared = SharedFiles(with_matrices=with_matrices)

    def spectra(
        self, name: str, link: Link, extensions: Sequence[Extension], named: Named
    ) -> Iterator[Unread]:
        """The sources among the extensions of a file: one, or each row of a type II table."""
        sources = _sources(link, extensions)
        table = next(one for one in extensions if one.number == sources[0].number)
        count = len(table.rows()) if link.item else len(sources)
        for pha in sources:
            own = name if pha.row is None or link.item else f"{name}{{{pha.row}}}"
            labels = {key.lower(): pha.columns[key] for key in _LABELS if key in pha.columns}
            labels = {key: value for key, value in labels.items() if np.ndim(value) == 0}
            read = partial(self._read, own, pha, count, extensions, named)
            alone = Link(link.path.absolute(), str(pha.number), pha.row)
            yield Unread(own, read, alone, pha.text("OBJECT"), labels)

    def _read(
        self,
        name: str,
        pha: Extension,
        count: int,
        extensions: Sequence[Extension],
        named: Named,
    ) -> Spectrum:
        find = partial(_find, pha, named)
        link = find("background_file")
        if link and link.path.is_file() and not link.path.samefile(pha.path):
            self.backgrounds.add(link.path.resolve())
        on = observed_counts(pha, "spectrum")
        if Link.find(pha.text("CORRFILE"), pha.path.parent) and np.any(pha.get("CORRSCAL") != 0):
            raise InputError(
                f"{pha} names a CORRFILE, and corrected counts are not Poisson counts; "
                "set CORRFILE to NONE to use the counts as they were observed."
            )
        off = self._background(pha, count, extensions, link)
        source = off and off.channels.extension
        if off is None:
            off = on._replace(counts=np.zeros(len(on.counts)))
            if link or not self.known_background:
                raise InputError(
                    f"{pha} has no background; give the off spectrum with `background_file`."
                )
            if "background_file" not in named:
                _check_nothing_is_overlooked(pha)

        rows, size = on.channels.rows_in(off.channels), len(on.counts)
        off_quality = np.where(rows < 0, 0, off.quality[rows])
        is_worse = ((on.quality == 0) | (on.quality == DUBIOUS)) & (off_quality != 0)
        exposure = pha.numbers("EXPOSURE", size)
        bounds = next((one for one in extensions if one.kind == Kind.BOUNDS), None)
        return Spectrum(
            name=name,
            channel=on.channels.numbers,
            n_on=on.counts,
            n_off=np.where(rows < 0, np.nan, off.counts[rows]),
            alpha=on.scale / off.scale[rows],
            quality=np.where(is_worse, off_quality, on.quality),
            grouping=np.where(pha.numbers("GROUPING", size, 0) == -1, -1, 1),
            exposure=float(exposure[exposure > 0].mean()),
            scale=exposure * pha.numbers("AREASCAL", size, 1),
            target=pha.text("OBJECT"),
            instrument=ResponseFiles(pha, count, on.channels, bounds, find, self._shared),
            background=source and (source.path.resolve(), source.number, source.row),
            path=pha.path,
        )

    def _background(
        self, pha: Extension, count: int, own: Sequence[Extension], link: Link | None
    ) -> Counts | None:
        """From the file that is named, or else from the spectrum's own."""
        link = existing(link, pha, "background_file") if link else Link(pha.path)
        is_own = link.path.samefile(pha.path)
        if is_own and not link.chooses and (sides := side_counts(pha)):
            return sides
        found = link.choose(own if is_own else self._shared.spectra(link.path), Kind.SPECTRUM)
        if is_own and link.chooses:
            found = [one for one in found if (one.number, one.row) != (pha.number, pha.row)]
        elif is_own:
            others = (one for one in found if one.number != pha.number)
            found = [one for one in others if one.word("HDUCLAS2") not in ("TOTAL", "NET")]
        if not (found := [one for one in found if one.word("HDUCLAS2") == "BKG"] or found):
            return None
        off = partner(pha, count, found, "background")
        return expected_counts(off) if self.known_background else observed_counts(off, "background")


def _find(pha: Extension, named: Named, option: str) -> Link | None:
    if option in named:
        link = named[option].of(pha.path)
        return link and existing(link, pha, option)
    return Link.find(pha.text(KEYWORDS[option]), pha.path.parent)


def _sources(link: Link, extensions: Sequence[Extension]) -> list[Extension]:
    if not any(one.kind == Kind.SPECTRUM for one in extensions):
        raise NotASourceError(f"{link.path} has no SPECTRUM extension; give an OGIP PHA file.")
    found = link.choose(extensions, Kind.SPECTRUM)
    if not (sources := [one for one in found if one.word("HDUCLAS2") != "BKG"]):
        raise NotASourceError(
            f"{link.path} is a background spectrum; give the source's PHA file instead."
        )
    # A file may hold net counts, or a background that is not marked, beside the source.
    for is_likelier in (
        lambda one: one.word("HDUCLAS2") != "NET",
        lambda one: one.word("BACKFILE") not in ("", "NONE"),
        lambda one: one.word("HDUCLAS1") == Kind.SPECTRUM,
    ):
        likelier = {one.number for one in sources if is_likelier(one)}
        sources = [one for one in sources if one.number in likelier] or sources
    if len(numbers := sorted({one.number for one in sources})) > 1:
        raise InputError(
            f"{link.path} has spectra in extensions {', '.join(map(str, numbers))}; "
            "choose one with `table`, or as FILE[EXTENSION]."
        )
    return sources


def _check_nothing_is_overlooked(pha: Extension) -> None:
    """A known background may be 0, but not because the header fails to name it."""
    beside = (path.name for path in sorted(pha.path.parent.iterdir()) if path != pha.path)
    columns = (name for name in pha.columns if not name.startswith(("BACKSC", "BACKFILE")))
    if found := next(filter(_LIKE_A_BACKGROUND.search, (*columns, *beside)), None):
        raise InputError(
            f"{pha} names no background, but {found} may be one; "
            'give `background_file` the right file, or "none" if there is no background.'
        )


def read_spectrum(
    path: str | Path, extension: str | None = None, *, known_background: bool = False, **files: Any
) -> Spectrum:
    """Read one spectrum with its background. Of a type II file, name a row: `"pha2.fits{3}"`.

    `background_file`, `rmf` and `arf` replace the files that the spectrum names.
    A `known_background` need not be observed counts: it may be a model's, rates, or absent.
    """
    if unknown := set(files) - set(KEYWORDS):
        raise TypeError(f"read_spectrum() got an unexpected keyword argument {unknown.pop()!r}")
    link = Link.parse(str(path))
    link = link._replace(extension=extension or link.extension)
    named = {key: NamedFile(key, str(it), Path(), lone=True) for key, it in files.items() if it}
    extensions = read_extensions(link.path, IN_A_PHA_FILE)
    reader = Reader(known_background=known_background)
    first, *others = reader.spectra(str(path), link, extensions, named)
    if others:
        raise InputError(f"{path} is a type II file of many spectra; name one, as FILE{{N}}.")
    return first.read()
