"""Digests of the contents of files, taken on several cores."""

import hashlib
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_READ_BYTES = 2**20
_LEAST_SEGMENT = 2**24
_MOST_SEGMENTS = 1024
_MOST_THREADS = 8


def digest_files(names: Sequence[str]) -> list[str]:
    """For each file, the SHA-256 of the SHA-256s of its segments, which its size alone decides."""
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        return [_digest_file(pool, Path(name)) for name in names]


def _digest_file(pool: ThreadPoolExecutor, path: Path) -> str:
    size = path.stat().st_size
    step = max(_LEAST_SEGMENT, math.ceil(size / _MOST_SEGMENTS))

    def digest_segment(start: int) -> bytes:
        digest = hashlib.sha256()
        with path.open("rb") as file:
            file.seek(start)
            for done in range(0, min(step, size - start), _READ_BYTES):
                digest.update(file.read(min(_READ_BYTES, step - done, size - start - done)))
        return digest.digest()

    # Handing a small file to a thread takes longer than reading it.
    starts = range(0, size, step)
    digests = pool.map(digest_segment, starts) if size > step else map(digest_segment, starts)
    return hashlib.sha256(b"".join(digests)).hexdigest()
