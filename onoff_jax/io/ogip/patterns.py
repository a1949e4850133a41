"""The background, RMF or ARF that a user names for each spectrum: a file, or a pattern."""

import glob
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from onoff_jax.errors import InputError
from onoff_jax.io.ogip.links import Link

Words = tuple[str, ...]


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
        return self._pattern._replace(path=self._match(spectrum))

    @cached_property
    def _pattern(self) -> Link:
        return Link.parse(self.text)

    @cached_property
    def _matches(self) -> dict[Words, list[Path]]:
        """The files that fit the pattern, by the words that its stars stand for."""
        pieces = str(self._pattern.path).split("*")
        escaped = "*".join(map(glob.escape, pieces))
        found = defaultdict(list)
        # Path.glob takes no absolute pattern.
        for name in sorted(glob.glob(escaped, root_dir=self.folder)):  # noqa: PTH207
            stars = re.fullmatch("([^/]*)".join(map(re.escape, pieces)), name)
            assert stars
            found[_words(" ".join(stars.groups()))].append(self.folder / name)
        return found

    def _match(self, spectrum: Path) -> Path:
        """The match whose stars stand for the longest part of the spectrum's own path."""
        every = [] if len(self._matches) != 1 else next(iter(self._matches.values()))
        if self.lone and len(every) == 1:
            return every[0]
        # Only as many folders are compared as the pattern has from its first star on.
        depth = str(self._pattern.path).partition("*")[2].count("/") + 1
        parts = spectrum.absolute().parts[-depth:]
        starred = ["*" in part for part in self._pattern.path.parts[-depth:]]
        own = _words(" ".join(part for part, star in zip(parts, starred, strict=False) if star))
        for size in range(len(own), -1, -1):
            runs = {own[start : start + size] for start in range(len(own) - size + 1)}
            found = [
                match
                for run in runs
                for match in self._matches.get(run, ())
                if _has_all_numbers(match, run, own)
            ]
            if len(found) == 1:
                return found[0]
            if found:
                break
        raise InputError(
            f"`{self.option}` {self.text} matches {len(found) or 'no'} files for {spectrum.name}; "
            "a * must stand for a part of that name, or else use {stem} or a list."
        )


def _words(text: str) -> Words:
    """Runs of letters and of digits, so that 1 is no part of 12."""
    return tuple(re.findall(r"[0-9]+|[^\W\d_]+", text))


def _has_all_numbers(match: Path, run: Words, own: Words) -> bool:
    """If bkg2.pha is missing, obs1_src2.pha must not take bkg1.pha."""
    numbers = [word for word in own if word.isdecimal()]
    if run and not any(word.isdecimal() for word in run):
        return True
    theirs = _words(str(match))
    return all(numbers.count(number) <= theirs.count(number) for number in numbers)
