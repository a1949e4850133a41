"""Opening a FITS file with astropy, and finding an extension in it."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from onoff_jax.errors import ignoring
from onoff_jax.io.files import FREELY_UNPACKED_BYTES, is_gzipped, open_bytes, reading

_CUT_OR_DAMAGED = "File may have been truncated|Error validating header"


@contextmanager
def open_hdus(path: Path) -> Iterator[Any]:
    """Open a FITS file. Departures from the standard that astropy can live with pass silently."""
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    with reading(path):
        try:
            with _checked(path) as file, ignoring(AstropyWarning):
                warnings.filterwarnings("error", _CUT_OR_DAMAGED)
                with fits.open(file, memmap=False) as hdus:
                    yield hdus
        except (
            AstropyWarning,
            fits.VerifyError,
            AttributeError,
            AssertionError,
        ) as error:
            raise OSError(str(error).splitlines()[0]) from error


def _checked(path: Path) -> IO[bytes]:
    """astropy takes a cut in a gzipped file for its end, and unpacks without a limit."""
    if is_gzipped(path):
        with open_bytes(path) as unpacked:
            if len(head := unpacked.read(FREELY_UNPACKED_BYTES)) < FREELY_UNPACKED_BYTES:
                return io.BytesIO(head)
            while unpacked.read(2**20):
                pass
    return path.open("rb")


def is_true(value: object) -> bool:
    """A logical keyword, which some files spell as text or as a number."""
    return str(value).strip().upper() in ("T", "TRUE", "1")


def find_extension(hdus: Any, key: str) -> Any:
    """The extension with a number, a name or `name,version`; None if there is none."""
    name, _, version = (part.strip() for part in key.partition(","))
    try:
        return hdus[int(name) if name.isdecimal() else (name, int(version)) if version else name]
    except (KeyError, IndexError, ValueError):
        return None
