"""Opening a FITS file with astropy, and finding an extension in it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onoff_jax.errors import ignoring
from onoff_jax.io.files import is_gzipped, open_bytes, reading

_CUT_OR_DAMAGED = "File may have been truncated|Error validating header"


@contextmanager
def open_hdus(path: Path) -> Iterator[Any]:
    """Open a FITS file. Departures from the standard that astropy can live with pass silently."""
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    with reading(path):
        if is_gzipped(path):
            # astropy takes a cut in a gzipped file for its end, and unpacks without a limit.
            with open_bytes(path) as unpacked:
                while unpacked.read(2**20):
                    pass
        try:
            with ignoring(AstropyWarning), path.open("rb") as file:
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


def find_extension(hdus: Any, key: str) -> Any:
    """The extension with a number, a name or `name,version`; None if there is none."""
    name, _, version = (part.strip() for part in key.partition(","))
    try:
        return hdus[int(name) if name.isdecimal() else (name, int(version)) if version else name]
    except (KeyError, IndexError, ValueError):
        return None
