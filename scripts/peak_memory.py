"""The peak memory of `onoff run` on a long catalog, and on one with grids. The limit is 2 GB.

    python scripts/peak_memory.py [--formats h5 csv] [--rows 1e8]

The full size needs 21 GB of room in the temporary folder, which TMPDIR names.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import catalog_files

LIMIT_BYTES = 2e9
# Linux counts in kibibytes, and macOS in bytes.
_UNIT = 1 if sys.platform == "darwin" else 1024


def peak_bytes(suffix: str, rows: int, *options: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        catalog = catalog_files.write(Path(folder, f"catalog.{suffix}"), rows)
        return catalog_files.run(catalog, *options).ru_maxrss * _UNIT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    formats = catalog_files.FORMATS
    parser.add_argument("--formats", nargs="+", choices=formats, default=formats)
    parser.add_argument("--rows", type=float, default=1e8, help="a hundredth of them get grids")
    arguments = parser.parse_args()
    rows = int(arguments.rows)
    cases = [(arguments.formats[0], rows // 100, "--grid", "256")]
    cases += [(suffix, rows) for suffix in arguments.formats]
    peaks = []
    for suffix, size, *options in cases:
        peaks.append(peak_bytes(suffix, size, *options))
        print(f"{peaks[-1] / 1e9:.2f} GB  {size:,} rows of {suffix}", *options, flush=True)
    sys.exit(max(peaks) > LIMIT_BYTES)
