"""What each input is: a table, spectra, a list of spectra, or a file that belongs to a spectrum."""

import glob
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from onoff_jax.errors import InputError, is_system_error
from onoff_jax.io.block import Column
from onoff_jax.io.files import reading
from onoff_jax.io.fits import find_extension, open_hdus
from onoff_jax.io.ogip import gadf
from onoff_jax.io.ogip.extensions import Kind, column_names, extensions_in, kind_of
from onoff_jax.io.ogip.links import KEYWORDS, Link
from onoff_jax.io.ogip.patterns import NamedFile
from onoff_jax.io.ogip.reader import (
    IN_A_PHA_FILE,
    Named,
    NotASourceError,
    Reader,
    Unread,
)
from onoff_jax.io.ogip.spectrum import Spectrum
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.columns import count_columns
from onoff_jax.io.tables.lists import listed_spectra
from onoff_jax.io.tables.opening import is_fits, is_stream, open_table
from onoff_jax.io.tables.selection import select
from onoff_jax.io.tables.table import Table


@dataclass(frozen=True)
class Input:
    """A file or a dataset of gammapy's, with what the user says of it."""

    name: str
    link: Link | None = None
    dataset: Any = None
    named: Named = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)
    """Those of its row, if it stands in a list."""
    listed_in: Path | None = None


@dataclass(frozen=True)
class Attempt[T]:
    """What came of one spectrum: a result, or the reason why there is none."""

    input: Input
    """For this spectrum alone."""
    target: str = ""
    labels: Mapping[str, Any] = field(default_factory=dict)
    result: T | None = None
    error: InputError | None = None
    is_spectrum: bool = True
    """False for a file that could not be told to be one."""
    background: Hashable = None
    """The same for spectra that have the same one, and None if it has none."""


def as_inputs(sources: Any, options: ReadOptions, folder: Path = Path()) -> list[Input]:
    """One or more paths, patterns or datasets. Paths start from `folder`."""
    single = isinstance(sources, str | PathLike) or gadf.is_dataset(sources)
    try:
        inputs = [one for it in ([sources] if single else sources) for one in _expand(it, folder)]
    except TypeError:
        raise InputError(
            f"Give the input as paths or as gammapy's datasets, not as {type(sources).__name__}."
        ) from None
    if not inputs:
        raise InputError("There is no input; name a file, or - for standard input.")

    each: dict[str, Sequence[NamedFile]] = {}
    for option in KEYWORDS:
        given, lone, start = getattr(options, option), len(inputs) == 1, folder.absolute()
        if isinstance(given, str):
            each[option] = [NamedFile(option, given, start, lone=lone)] * len(inputs)
        elif given is not None:
            if len(given) != len(inputs):
                raise InputError(f"Give `{option}` one file, or one for each of {len(inputs)}.")
            each[option] = [NamedFile(option, text, start, lone=True) for text in given]
    return [
        replace(one, named={option: files[i] for option, files in each.items()})
        for i, one in enumerate(inputs)
    ]


def _expand(source: Any, folder: Path) -> Iterator[Input]:
    if gadf.is_dataset(source):
        yield Input(source.name, dataset=source)
        return
    name = fspath(source)
    link = Link(Path(name)) if (folder / name).exists() else Link.parse(name)
    if (folder / link.path).exists() or not glob.has_magic(str(link.path)):
        yield Input(name, link._replace(path=folder / link.path))
        return
    # Path.glob takes no absolute pattern, and one such as obs*_[12] ends like a link.
    for pattern in (Link(Path(name)), link):
        if matches := glob.glob(str(pattern.path), root_dir=folder, recursive=True):  # noqa: PTH207
            for match in map(Path, sorted(matches)):
                yield Input(
                    str(pattern._replace(path=match)), pattern._replace(path=folder / match)
                )
            return
    raise InputError(f"No file matches {folder / name}; check the path.")


def open_inputs[T](
    inputs: Sequence[Input], options: ReadOptions, reader: Reader, use: Callable[[Spectrum], T]
) -> list[Table | Attempt[T]]:
    """Each table, and what `use` makes of each spectrum, in order.

    Backgrounds and responses among the inputs are passed over. A file that cannot be read counts
    as a bad spectrum if it is in a list, or if no other input is a table.
    """
    check_distinct(inputs)
    found = [item for one in inputs for item in _contents(one, options, reader, use)]
    attempts = [item for item in found if isinstance(item, Attempt)]
    if not any(attempt.is_spectrum for attempt in attempts) or len(attempts) < len(found):
        for attempt in attempts:
            if attempt.error and not (attempt.is_spectrum or _is_passed_over(attempt, reader)):
                raise attempt.error
    kept = [it for it in found if isinstance(it, Table) or not _is_passed_over(it, reader)]
    if not kept:
        errors = (attempt.error for attempt in attempts if attempt.error)
        raise next(errors, InputError(f"{inputs[0].name} lists no spectrum; add one."))
    check_distinct([item.input for item in kept if isinstance(item, Attempt) and not item.error])
    return kept


def _contents[T](
    one: Input, options: ReadOptions, reader: Reader, use: Callable[[Spectrum], T]
) -> Iterator[Table | Attempt[T]]:
    try:
        content = _open(one, options, reader)
    except InputError as error:
        is_mistyped = not one.listed_in and one.link and not one.link.path.is_file()
        if is_system_error(error.__cause__) or is_mistyped:
            raise
        yield Attempt(one, error=error, is_spectrum=bool(one.listed_in))
        return
    if not isinstance(content, Table):
        yield from (_attempt(one, spectrum, use) for spectrum in content)
    elif (listed := _listed(one, content, options)) is not None:
        yield from (item for row in listed for item in _contents(row, options, reader, use))
    elif count_columns(content.fields, options):
        yield content
    else:
        # Among spectra this is a failed download, say, and otherwise a table that needs options.
        try:
            select(content, options)
        except InputError as error:
            yield Attempt(one, error=error, is_spectrum=False)
        else:
            yield content


def _open(one: Input, options: ReadOptions, reader: Reader) -> Table | list[Unread]:
    known = reader.known_background
    if one.link is None:
        _check_unnamed(one)
        return [Unread(one.name, lambda: gadf.from_dataset(one.dataset, known_background=known))]
    link, source = one.link, "-" if one.name == "-" else str(one.link.path)
    link = link._replace(extension=link.extension or options.table)
    options = replace(options, table=link.extension)
    with reading("standard input" if source == "-" else source):
        if one.listed_in and not one.name:
            raise InputError(f"A row of {one.listed_in} names no spectrum; fill it in.")
        if is_stream(source) or not is_fits(link.path):
            if one.listed_in:
                raise InputError(f"{source} is no FITS file; name an OGIP PHA file.")
            return open_table(source, options)
    with open_hdus(link.path) as hdus:
        if gadf.holds_dataset(hdus):
            _check_unnamed(one)
            spectrum = gadf.from_file(one.name, hdus, known_background=known)
            return [Unread(one.name, lambda: spectrum)]
        if not (one.listed_in or _holds_ogip(hdus, options)):
            from onoff_jax.io.tables.formats.fits import table_in

            return table_in(source, link.path.absolute(), hdus, options)
        extensions = extensions_in(hdus, link.path, IN_A_PHA_FILE)
    return list(reader.spectra(one.name, link, extensions, one.named))


def _holds_ogip(hdus: Any, options: ReadOptions) -> bool:
    """A table that has both on and off counts is a catalog, whatever it is called."""
    named = find_extension(hdus, options.table) if options.table else None
    if not any(map(kind_of, hdus if named is None else [named])):
        return False
    tables = (hdu for hdu in hdus if "TFIELDS" in hdu.header and kind_of(hdu) != Kind.MATRIX)
    return not any(len(count_columns(column_names(hdu), options)) > 1 for hdu in tables)


def _attempt[T](one: Input, spectrum: Unread, use: Callable[[Spectrum], T]) -> Attempt[T]:
    alone = replace(one, name=spectrum.name, link=spectrum.link or one.link)
    attempt: Attempt[T] = Attempt(alone, spectrum.target, spectrum.labels)
    try:
        read = spectrum.read()
        attempt = replace(attempt, background=read.background)
        return replace(attempt, result=use(read))
    except InputError as error:
        if is_system_error(error.__cause__):
            raise
        # The traceback would keep the spectrum's arrays.
        return replace(attempt, error=type(error)(str(error)))


def _listed(one: Input, table: Table, options: ReadOptions) -> list[Input] | None:
    """The rows of a table that is a list of spectra."""
    texts = {option: named.text for option, named in one.named.items()}
    with reading(table.source):
        rows = listed_spectra(table, options, texts)
    if rows is None:
        return None
    assert one.link
    path, inputs = one.link.path.absolute(), []
    folder = path.parent
    shared = {key: replace(it, lone=len(rows) == 1) for key, it in one.named.items()}
    for name, files, columns in rows:
        named = {key: it for key, it in shared.items() if key not in files}
        named |= {key: NamedFile(key, it, folder, lone=True) for key, it in files.items() if it}
        link = Link.parse(str(folder / name))
        inputs.append(Input(name, link, named=named, columns=columns, listed_in=path))
    return inputs


def _is_passed_over(attempt: Attempt[Any], reader: Reader) -> bool:
    """Not every mission marks its backgrounds. One that has its own is a source too."""
    link = attempt.input.link
    if attempt.input.listed_in or attempt.background is not None or link is None:
        return False
    return isinstance(attempt.error, NotASourceError) or link.path.resolve() in reader.backgrounds


def _check_unnamed(one: Input) -> None:
    if one.named:
        raise InputError(
            f"{one.name} is a dataset of gammapy's, which holds its own background and response; "
            f"leave out `{next(iter(one.named))}`."
        )


def check_distinct(inputs: Sequence[Input]) -> None:
    def identity(one: Input) -> object:
        return one.link._replace(path=one.link.path.resolve()) if one.link else id(one.dataset)

    keys = list(map(identity, inputs))
    counts = Counter(keys)
    for one, key in zip(inputs, keys, strict=True):
        if counts[key] > 1:
            raise InputError(f"{one.name} is given twice, and would count twice; name it once.")
