"""The other files that an HDF5 file takes rows from: by link, virtual dataset or raw storage."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from onoff_jax.errors import InputError
from onoff_jax.io.stamps import check_readable, record_stamp


@dataclass(frozen=True)
class LinkedFiles:
    paths: tuple[Path, ...]
    """Absolute."""
    folder: Path | None
    """The working folder, if HDF5 found one of them only from there."""

    @classmethod
    def behind(cls, file: Any, names: Iterable[str]) -> "LinkedFiles":
        """Every other file that HDF5 opens in order to read these datasets."""
        seen: set[tuple[Path, str]] = set()
        found = dict.fromkeys(path for name in names for path in _behind(file, name, seen))
        found.pop(Path(file.filename), None)
        folder = None if all(path.is_absolute() for path in found) else Path.cwd()
        return cls(tuple(path.absolute() for path in found), folder)

    def read[T](self, read: Callable[..., T], *arguments: Any) -> T:
        """Read rows, provided that they come from these files. HDF5 would take others, or zeros."""
        if self.folder and self.folder != Path.cwd():
            raise InputError(
                f"The input links to a file by a path from {self.folder}, and is being read from "
                f"{Path.cwd()}; work in the first folder, or give the link an absolute path."
            )
        check_readable(self.paths)
        return read(*arguments)


def _behind(file: Any, name: str, seen: set[tuple[Path, str]]) -> Iterator[Path]:
    """The files on the way to a dataset, and those that hold its values."""
    holder = Path(file.filename)
    if (key := (holder.resolve(), name)) in seen:
        return
    seen.add(key)
    yield holder
    group = file["/"]
    for step in filter(None, name.split("/")):
        link = None if step == "." else group.get(step, getlink=True)
        if isinstance(link, h5py.SoftLink):
            yield from _behind(group.file, posixpath.join(group.name, link.path), seen)
        elif isinstance(link, h5py.ExternalLink):
            yield from _in_other_file(group.file, link.filename, link.path, "HDF5_EXT_PREFIX", seen)
        group = group[step]
    if isinstance(group, h5py.Dataset):
        yield from _storage(group, seen)


def _storage(dataset: Any, seen: set[tuple[Path, str]]) -> Iterator[Path]:
    holder = Path(dataset.file.filename)
    for raw, *_ in dataset.external or ():
        prefix = os.environ.get("HDF5_EXTFILE_PREFIX", "")
        yield _first_present([_expand(prefix, holder) / raw], holder)
    for part in dataset.virtual_sources() if dataset.is_virtual else ():
        if part.file_name == ".":
            yield from _behind(dataset.file, part.dset_name, seen)
        else:
            source = part.file_name, part.dset_name
            yield from _in_other_file(dataset.file, *source, "HDF5_VDS_PREFIX", seen)


def _in_other_file(
    file: Any, filename: str, name: str, variable: str, seen: set[tuple[Path, str]]
) -> Iterator[Path]:
    """Look for a file where HDF5 does (see H5Lcreate_external), since it does not tell."""
    holder, given = Path(file.filename), Path(filename)
    prefixes = filter(None, os.environ.get(variable, "").split(os.pathsep))
    folders = [*(_expand(prefix, holder) for prefix in prefixes), holder.parent, Path()]
    short = given.name if given.is_absolute() else given
    places = [folder / short for folder in (*folders, holder.resolve().parent)]
    path = _first_present([given, *places] if given.is_absolute() else places, holder)
    with h5py.File(path, "r") as other:
        if name not in other:
            raise InputError(f"{path} has no {name}, which {holder} takes from it; put it there.")
        yield from _behind(other, name, seen)


def _expand(prefix: str, holder: Path) -> Path:
    return Path(prefix.replace("${ORIGIN}", f"{holder.parent}/"))


def _first_present(places: list[Path], holder: Path) -> Path:
    for path in places:
        if path.is_file():
            record_stamp(path)
            return path
    raise InputError(f"{places[0]} is missing, and {holder} takes rows from it; put it there.")
