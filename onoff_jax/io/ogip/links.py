"""How one OGIP file names another, and a part of it."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.extensions import Extension, Kind

KEYWORDS = {"background_file": "BACKFILE", "rmf": "RESPFILE", "arf": "ANCRFILE"}
"""The options that name a spectrum's files, and the keyword that each replaces."""

_SUFFIXES = re.compile(r"(.*?)(?:\[([^][]+)\]|\+([0-9]+))?(?:\{([^{}]+)\})?", re.DOTALL)


class Link(NamedTuple):
    """A file, and what follows its name."""

    path: Path
    extension: str | None = None
    """CFITSIO's `[2]`, `+2`, `[NAME]` or `[NAME,VERSION]`."""
    item: int | None = None
    """XSPEC's `{2}`: the second spectrum, matrix or area, be it an extension or a row."""

    @classmethod
    def parse(cls, text: str) -> "Link":
        parts = _SUFFIXES.fullmatch(text)
        assert parts
        name, extension, item = parts[1], parts[2] or parts[3], parts[4]
        if name == text or Path(text).exists():
            return cls(Path(text))
        if item and not item.strip().isdecimal():
            return cls(Path(name), item)
        return cls(Path(name), extension, int(item) if item else None)

    @classmethod
    def find(cls, text: str, *folders: Path) -> "Link | None":
        """The file that a keyword or an option names, if any. It need not exist.

        The path is tried from each folder, and then its last part alone in the last of them.
        """
        link = cls.parse(text.strip())
        if str(link.path).lower() in (".", "none", "null"):
            return None
        places = [folder / link.path for folder in folders]
        places.append(folders[-1] / PureWindowsPath(link.path).name)
        # Archives gzip files, and users unpack them, without rewriting the keywords.
        spellings = (
            Path(spelling)
            for place in places
            for spelling in (place, f"{place}.gz", str(place).removesuffix(".gz"))
        )
        return link._replace(path=next(filter(Path.is_file, spellings), places[0]))

    def __str__(self) -> str:
        extension = f"[{self.extension}]" if self.extension else ""
        return f"{self.path}{extension}" + ("" if self.item is None else f"{{{self.item}}}")

    @property
    def chooses(self) -> bool:
        return self.extension is not None or self.item is not None

    def choose(self, extensions: Sequence[Extension], kind: Kind) -> list[Extension]:
        """The spectra, matrices or areas of the file that the link leaves to choose from."""
        held = [extension for extension in extensions if extension.kind == kind]
        if not held:
            raise InputError(f"{self.path} has no {kind} extension; name an OGIP file with one.")
        named = [e for e in held if self.extension is None or _is_named(e, self.extension)]
        found = [row for extension in named for row in extension.rows()]
        if self.item is not None:
            found = found[self.item - 1 : self.item] if self.item else []
        if not found:
            count = sum(len(extension.rows()) for extension in held)
            raise InputError(
                f"There is no {kind} at {self}; the file has {count}, so name one as "
                f"FILE{{N}} with N from 1, or as FILE[{held[0].number}] by its extension."
            )
        return found


def _is_named(extension: Extension, key: str) -> bool:
    name, _, version = (part.strip().upper() for part in key.partition(","))
    if name.isdecimal():
        return int(name) == extension.number
    same_version = version in ("", str(extension.get("EXTVER", 1)))
    return same_version and name in (extension.word("EXTNAME"), extension.word("HDUNAME"))


def existing(link: Link, pha: Extension, option: str) -> Link:
    """A link whose file is there."""
    if not link.path.is_file():
        verb = "names" if link.path.name in pha.text(KEYWORDS[option]) else "needs"
        raise InputError(
            f"{link.path}, which {pha.path.name} {verb}, is missing; "
            f"put it there, or give the right file with `{option}`."
        )
    return link


def partner(spectrum: Extension, rows: int, found: Sequence[Extension], what: str) -> Extension:
    """Of some backgrounds or areas, the one for a spectrum whose table has `rows` spectra."""
    classed = [one for one in found if one.kind in (one.word("HDUCLAS1"), one.word("HDUCLAS2"))]
    chosen = found = classed or found
    if len(found) > 1 and spectrum.row is not None and len({one.number for one in found}) == 1:
        if "SPEC_NUM" in spectrum.columns and "SPEC_NUM" in found[0].columns:
            chosen = [one for one in found if one["SPEC_NUM"] == spectrum["SPEC_NUM"]]
        elif len(found) == rows:
            chosen = [found[spectrum.row - 1]]
    if len(chosen) == 1:
        # Each arm and order of a grating has a background and an area of its own.
        for name in ("TG_PART", "TG_M"):
            ours, theirs = spectrum.get(name), chosen[0].get(name)
            if np.isscalar(ours) and np.isscalar(theirs) and ours != theirs:
                raise InputError(
                    f"{chosen[0]} is for {name} = {theirs!s} and {spectrum} has {ours!s}; "
                    f"give each spectrum its own {what}, in a list."
                )
        return chosen[0]
    raise InputError(
        f"{found[0].path} holds {len(found)} that could be the {what} of {spectrum.path.name}; "
        "name one, as FILE{N} or FILE[EXTENSION]."
    )
