"""Open a file as the table that it holds."""

from pathlib import Path

from onoff_jax.errors import InputError
from onoff_jax.io.files import is_gzipped, open_bytes
from onoff_jax.io.options import ReadOptions
from onoff_jax.io.tables.table import Table

_FITS, _HDF5, _PARQUET = b"SIMPLE  =", b"\x89HDF\r\n\x1a\n", b"PAR1"
_FOREIGN = {
    b"PK\x03\x04": "a spreadsheet or zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"<?xml": "XML",
    b"\x93NUMPY": "a NumPy file",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
}
# An HDF5 file may start with a user block, whose size is a power of two.
_HDF5_OFFSETS = (0, 512, 1024, 2048, 4096)


def is_stream(source: str) -> bool:
    """Whether the source is standard input or a pipe, which can be read only once."""
    return source == "-" or Path(source).is_fifo()


def is_fits(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(len(_FITS)) == _FITS


def open_table(source: str, options: ReadOptions) -> Table:
    """Open a file as the format that its first bytes show, whatever its name."""
    if not is_stream(source):
        path = Path(source).absolute()
        with open_bytes(path) as file:
            head = file.read(_HDF5_OFFSETS[-1] + len(_HDF5))
        if head.startswith(_FITS):
            from onoff_jax.io.tables.formats.fits import open_fits

            return open_fits(source, path, options)
        if any(head.startswith(_HDF5, at) for at in _HDF5_OFFSETS) and not is_gzipped(path):
            from onoff_jax.io.tables.formats.hdf5 import open_hdf5

            return open_hdf5(source, path, options)
        if head.startswith(_PARQUET) and not is_gzipped(path):
            from onoff_jax.io.tables.formats.parquet import open_parquet

            return open_parquet(source, path)

    from onoff_jax.io.tables.formats.text import open_text

    return open_text(source, options)


def require_text(source: str, head: bytes) -> None:
    """Refuse, by name, a format that is known not to be a text table."""
    if head.startswith((_FITS, _HDF5, _PARQUET)):
        raise InputError(
            f"{source} is not text, and cannot be read through a pipe or gzip; "
            "give the path of the unpacked file."
        )
    for magic, kind in _FOREIGN.items():
        if head.startswith(magic):
            raise InputError(f"{source} is {kind}; save it as CSV, ECSV, FITS, Parquet or HDF5.")
