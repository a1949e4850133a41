"""The background, RMF or ARF that a user names for each spectrum: a file, or a pattern."""

import glob
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.links import Link

Words = tuple[str, ...]

_WORD = re.compile(r"[0-9]+|src|[A-Z]+(?![a-z])|[A-Z]?(?:(?!src)[a-z])+|.")
"""A star stands for whole words, so that 1 is no part of 12. `pnsrcA` has three."""


class _Match(NamedTuple):
    path: Path
    stars: tuple[Words, ...]
    """What each star stands for."""

    @property
    def words(self) -> Words:
        return tuple(word for star in self.stars for word in star)

    def suits(self, own: Words) -> bool:
        """Whether each star stands for a part of a spectrum's path, and no number is left over.

        If bkg2.pha is missing, obs1_src2.pha must not take bkg1.pha.
        """
        starts = range(len(own) + 1)
        if not all(any(own[i : i + len(star)] == star for i in starts) for star in self.stars):
            return False
        is_by_letters = bool(self.words) and not _numbers(self.words)
        return is_by_letters or _numbers(own) <= _numbers(_words(str(self.path)))


@dataclass(frozen=True, eq=False)
class NamedFile:
    """What was given for one option."""

    option: str
    text: str
    folder: Path
    """Where its paths start."""
    lone: bool
    """Whether there is just one spectrum."""

    def of(self, spectrum: Path) -> Link | None:
        """The spectrum's own file. It need not exist, and None stands for "none"."""
        stem = Path(spectrum.name.removesuffix(".gz")).stem
        if "{stem}" in self.text:
            return Link.find(self.text.replace("{stem}", stem), spectrum.parent)
        if "*" not in self.text:
            return Link.find(self.text, self.folder, spectrum.parent)
        return self._pattern._replace(path=self._best_match(spectrum))

    @cached_property
    def _pattern(self) -> Link:
        return Link.parse(self.text)

    @cached_property
    def _matches(self) -> dict[str, list[_Match]]:
        """The files that fit the pattern, each under its rarest word, to be found quickly."""
        pieces = str(self._pattern.path).split("*")
        escaped, stars = "*".join(map(glob.escape, pieces)), "([^/]*)".join(map(re.escape, pieces))
        # Path.glob takes no absolute pattern.
        names = sorted(glob.glob(escaped, root_dir=self.folder))  # noqa: PTH207
        found = [
            _Match(self.folder / name, tuple(map(_words, parts.groups())))
            for name in names
            if (parts := re.fullmatch(stars, name))
        ]
        uses = Counter(word for match in found for word in match.words)
        by_word = defaultdict(list)
        for match in found:
            by_word[min(match.words, key=uses.__getitem__, default="")].append(match)
        return by_word

    def _best_match(self, spectrum: Path) -> Path:
        """The one whose stars stand for the most of the spectrum's own path."""
        # Of that path, only those folders count that have a star at their depth in the pattern.
        pairs = zip(self._pattern.path.parts[::-1], spectrum.absolute().parts[::-1], strict=False)
        own = _words("/".join(part for pattern, part in pairs if "*" in pattern))
        near = (match for word in {"", *own} for match in self._matches.get(word, ()))
        found = [match for match in near if match.suits(own)]
        most = max((len(match.words) for match in found), default=0)
        found = [match for match in found if len(match.words) == most]
        if self.lone and not found:
            every = [match for matches in self._matches.values() for match in matches]
            found = every if len(every) == 1 and not _numbers(every[0].words) else []
        if len(found) != 1:
            raise InputError(
                f"`{self.option}` {self.text} matches {len(found) or 'no'} files for "
                f"{spectrum.name}; each * must stand for whole words or numbers of that name, "
                "or else use {stem} or a list."
            )
        return found[0].path


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text))


def _numbers(words: Words) -> Counter[str]:
    return Counter(filter(str.isdecimal, words))
